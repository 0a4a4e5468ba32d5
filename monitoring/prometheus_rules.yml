# Prometheus alert rules for the metrics of sql_exporter.yml. The counters cover a whole server, so
# their rules are by host.
groups:
  - name: sqlguard
    rules:
      - alert: SqlguardInjectionRan
        expr: sql_sqlguard{col="injection_points_that_ran"} > 0
        labels: {severity: critical}
        annotations:
          summary: "Flagged SQL ran through an injectable query in {{ $labels.database }} on {{ $labels.host }}. See sqlguard.injection_points."
      - alert: SqlguardInjectionPoint
        expr: sql_sqlguard{col="injection_points"} > ignoring (col) sql_sqlguard{col="injection_points_that_ran"}
        labels: {severity: warning}
        annotations:
          summary: "A query in {{ $labels.database }} on {{ $labels.host }} is injectable. See sqlguard.injection_points."
      - alert: SqlguardBlocked
        expr: max by (host) (increase(sql_sqlguard{col="blocked"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Statements were rejected on {{ $labels.host }}. See sqlguard.alerts."
      - alert: SqlguardLogged
        expr: max by (host) (increase(sql_sqlguard{col="logged"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Flagged statements were let run on {{ $labels.host }}. See sqlguard.would_block."
      - alert: SqlguardNotGuarding
        expr: sql_sqlguard{col="guarding"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Statements in {{ $labels.database }} on {{ $labels.host }} are not being judged. See sqlguard.status."
      - alert: SqlguardUnjudged
        expr: max by (host) (increase(sql_sqlguard{col="unjudged"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Statements could not be judged on {{ $labels.host }}. See sqlguard.status."
      - alert: SqlguardDryRun
        expr: sql_sqlguard{col="dry_run"} == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "sqlguard.dry_run is on for {{ $labels.database }} on {{ $labels.host }}, so nothing is blocked."
      - alert: SqlguardIgnoredSetting
        expr: sql_sqlguard{col="roles_with_ignored_settings"} > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "A setting on a group role does not reach its members in {{ $labels.database }} on {{ $labels.host }}. See sqlguard.coverage."
      - alert: SqlguardRecorderBehind
        expr: sql_sqlguard{col="recorder_behind"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Alerts of {{ $labels.database }} on {{ $labels.host }} cannot be stored. See sqlguard.status."
      - alert: SqlguardSilentStandby
        expr: sql_sqlguard{col="silent_standbys"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The alerts of a standby do not reach {{ $labels.database }} on {{ $labels.host }}. Check sqlguard.primary_conninfo."
      - alert: SqlguardAlertsDropped
        expr: max by (host) (increase(sql_sqlguard{col="alerts_dropped"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Alerts were lost on {{ $labels.host }}, since the queue was full."
      - alert: SqlguardChanged
        expr: sql_sqlguard{col="recent_changes"} > 0
        labels: {severity: info}
        annotations:
          summary: "The policy or the evidence in {{ $labels.database }} on {{ $labels.host }} was changed. See sqlguard.changes."
      - alert: SqlguardNoMetrics
        expr: absent(sql_sqlguard{col="guarding"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The exporter reports nothing about pg_sqlguard."
      - alert: SqlguardScrapeFailed
        expr: sql_exporter_last_scrape_failed{query="sqlguard"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The exporter cannot read sqlguard.metrics in {{ $labels.database }} on {{ $labels.host }}."
