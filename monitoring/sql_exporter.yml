# For sql_exporter (github.com/justwatchcom/sql_exporter; Debian's prometheus-sql-exporter).
# List each guarded database of each server. The role needs only membership in sqlguard_monitor.
jobs:
  - name: sqlguard
    interval: 30s
    connections:
      - postgres://exporter@localhost:5432/shop?sslmode=disable
    queries:
      # Gives sql_sqlguard{col="guarding", database="shop", host="localhost:5432"}, and so on.
      - name: sqlguard
        help: The columns of the view sqlguard.metrics
        query: SELECT * FROM sqlguard.metrics
        values:
          - guarding
          - dry_run
          - scorer_ready
          - recorder_behind
          - roles_blocking
          - roles_logging
          - roles_off
          - roles_with_ignored_settings
          - silent_standbys
          - injection_points
          - injection_points_that_ran
          - recent_changes
          - judged
          - cache_hits
          - logged
          - blocked
          - unjudged
          - alerts_queued
          - alerts_dropped
          - log_lines_suppressed
