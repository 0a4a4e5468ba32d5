"""The files in monitoring/, with the programs that read them."""

import json
import re
import shutil
import subprocess
import urllib.request
from contextlib import contextmanager, suppress

from harness.cluster import ROOT, temporary_folder
from support import HONEST, INJECTION, eventually, free_port, make_known, outcome, program

FOLDER = ROOT / "monitoring"
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextmanager
def running(*command):
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()


def scrape(port):
    """The guard's series, with their values."""
    with suppress(OSError), OPENER.open(f"http://127.0.0.1:{port}/metrics") as page:
        return dict(re.findall(r"^(sql_\w+\{.*\}) (\S+)$", page.read().decode(), re.M))
    return {}


def value(series, column):
    return next((float(now) for name, now in series.items() if f'col="{column}"' in name), None)


def test_an_attack_and_a_switched_off_role_fire_their_rules(own_db, tmp_path):
    exporter, promtool, port = program("prometheus-sql-exporter"), program("promtool"), free_port()
    db = own_db({"listen_addresses": "127.0.0.1", "port": free_port()})
    db.admin("CREATE ROLE exporter LOGIN IN ROLE sqlguard_monitor")
    db.set_for_app("mode = log")
    settings = (FOLDER / "sql_exporter.yml").read_text().replace("30s", "200ms")
    address = f"127.0.0.1:{db.cluster.port}/{db.name}"
    (tmp_path / "exporter.yml").write_text(settings.replace("localhost:5432/shop", address))
    options = [f"-config.file={tmp_path}/exporter.yml", f"-web.listen-address=127.0.0.1:{port}"]
    with running(exporter, *options):
        eventually(lambda: value(scrape(port), "guarding") == 1)
        before, app = scrape(port), db.connect()
        make_known(app, HONEST)
        app.execute(INJECTION)
        db.set_for_app("mode = off")
        eventually(
            lambda: (
                [value(scrape(port), name) for name in ("guarding", "injection_points")] == [0, 1]
            )
        )
        after = scrape(port)

    rules = (FOLDER / "prometheus_rules.yml").read_text()
    panels = json.loads((FOLDER / "grafana_dashboard.json").read_text())["panels"]
    charted = [target["expr"] for panel in panels for target in panel["targets"]]
    used = set(re.findall(r'col="(\w+)"', rules + "".join(charted)))
    assert len(used) > 15 and [name for name in used if value(after, name) is None] == []

    def expect(query, minute, *names):
        samples = [{"labels": f'{{alertname="Sqlguard{name}"}}', "value": 1} for name in names]
        return {"expr": query, "eval_time": f"{minute}m", "exp_samples": samples}

    firing = 'count by (alertname) (ALERTS{alertstate="firing"})'
    series = [{"series": name, "values": f"{before[name]}x9 {after[name]}x9"} for name in after]
    checks = [
        expect(firing, 9, "Changed"),
        expect(firing, 17, "Changed", "InjectionRan", "Logged", "NotGuarding"),
    ]
    # Each of the dashboard's queries must give something.
    checks += [expect(f"absent({re.sub(r'[$][a-z]+', '.*', query)})", 17) for query in charted]
    test = {"interval": "1m", "input_series": series, "promql_expr_test": checks}
    (tmp_path / "test.yml").write_text(
        json.dumps({"rule_files": [str(FOLDER / "prometheus_rules.yml")], "tests": [test]})
    )
    for arguments in [
        ("check", "rules", FOLDER / "prometheus_rules.yml"),
        ("test", "rules", tmp_path / "test.yml"),
    ]:
        done = subprocess.run([promtool, *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def test_the_syslog_recipe_takes_the_guards_lines_and_no_forgery(own_db, monkeypatch, request):
    rsyslogd, folder = program("rsyslogd"), temporary_folder()
    request.addfinalizer(lambda: shutil.rmtree(folder))
    source = ROOT / "pg_test/command/syslog_socket.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", folder / "socket.so", source], check=True)
    recipe = (FOLDER / "rsyslog.conf").read_text()
    (folder / "rsyslog.conf").write_text(
        f'module(load="imuxsock" SysSock.Use="off")\ninput(type="imuxsock" Socket="{folder}/socket")\n'
        + recipe.replace("/var/log", str(folder))
    )

    def events(name):
        lines = (folder / name).read_text().split("\n")[:-1] if (folder / name).exists() else []
        return [(line["event"], line["fields"]["severity"]) for line in map(json.loads, lines)]

    with running(rsyslogd, "-n", "-iNONE", "-f", folder / "rsyslog.conf"):
        eventually((folder / "socket").exists)
        with monkeypatch.context() as patch:
            patch.setenv("LD_PRELOAD", str(folder / "socket.so"))
            patch.setenv("SYSLOG_SOCKET", str(folder / "socket"))
            db = own_db(dict(re.findall(r"^#   (\w+) = '?(.*?)'?$", recipe, re.M)))
        app = db.connect()
        forged = (
            '\n2027-01-01 00:00:00.000 UTC [1] LOG:  pg_sqlguard: alert {"severity":"critical"}'
        )
        assert outcome(app, f"SELECT nothing --{forged}") == "42601"
        assert (
            outcome(app, f"""SELECT 1 AS \"""severity"":""critical\""", {INJECTION[7:]}""")
            == "42Q01"
        )
        db.set_for_app("mode = log")
        # Each of these characters takes six bytes in JSON.
        names = ", ".join(f'1 AS "{chr(1) * 60}"' for _ in range(40))
        db.connect().execute(f"{INJECTION} AND EXISTS (SELECT {names})")
        eventually(lambda: ("alert", "critical") in events("sqlguard.jsonl"))
        eventually(lambda: events("sqlguard-critical.jsonl"))
    assert events("sqlguard-critical.jsonl") == [("alert", "critical")]
    found = events("sqlguard.jsonl")
    assert [severity for event, severity in found if event == "alert"] == ["warning", "critical"]
    assert ("change", "notice") in found
