"""sqlguard scan finds the same in a log however it was stored, wrapped or exported."""

import bz2
import csv
import io
import json
import lzma
import os
import re
import shutil
import subprocess
from itertools import zip_longest
from pathlib import Path

import psycopg
import pytest

from harness.cluster import Cluster, major_version, temporary_folder
from support import HONEST, INJECTION, eventually, findings, outcome, require, sqlguard

ROLE = "ann@example.com"
PREFIX = "%m [%p] %q%u@%d "
NUMBERS = ", ".join(map(str, range(700)))
TRAFFIC = [
    HONEST,
    "SELECT name -- a comment\n\nFROM users\n\tWHERE name = '#012' OR 1=1",
    # Syslog cuts this one inside the comment, and the next inside a word.
    f"SELECT name FROM users -- {'it is ' * 200}\nWHERE id IN ({NUMBERS})",
    f"SELECT id FROM users WHERE id IN ({NUMBERS.replace(' ', '')}) OR 2=2",
    "SELECT password FROM users WHERE name = 'a\nLOG:  statement: SELECT 1' UNION SELECT 'b' --'",
    "SELECT absent\nFROM users WHERE id = 0 OR 'a'='a'",
]
TIME = "2026-03-03T10:00:01.000000001Z"
TEMPLATES = ["TraditionalFileFormat", "FileFormat", "SyslogProtocol23Format"]


def record(settings, traffic=TRAFFIC):
    """The text of each log that a server with no guard writes of the traffic."""
    common = {"logging_collector": "on", "log_filename": "server.log", "lc_messages": "C"}
    with Cluster(common | {"log_line_prefix": PREFIX} | settings) as cluster:
        cluster.sql(
            f'CREATE ROLE "{ROLE}" LOGIN SUPERUSER',
            "CREATE TABLE users (id int, name text, password text)",
        )
        with psycopg.connect(cluster.dsn(user=ROLE), autocommit=True) as app:
            for sql in traffic:
                outcome(app, *([sql] if isinstance(sql, str) else sql))
        cluster.stop()
        files = list((cluster.data / "log").iterdir())
        eventually(lambda: all("is shut down" in file.read_text() for file in files))
        return {file.suffix: file.read_text() for file in files}


def scan(content, *options):
    """What was found and how many statements were judged, once nothing was left unread."""
    command = ["scan", "-", "--format=json", *options]
    data = content if isinstance(content, bytes) else content.encode()
    done = sqlguard(*command, input=data.decode("latin-1"), encoding="latin-1")
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1, done.stderr
    found = map(json.loads, done.stdout.splitlines())
    return done.stderr, sorted((one["fingerprint"], one["count"], *one["roles"]) for one in found)


@pytest.fixture(scope="module")
def logs():
    return record({"log_statement": "all", "log_destination": "stderr, csvlog"})


@pytest.fixture(scope="module")
def plain(logs):
    summary, found = scan(logs[".log"])
    assert [rest for _, *rest in found] == [[1, ROLE]] * 4
    return summary, found


def messages(log):
    return re.findall(r"(?m)^[^\t].*(?:\n\t.*)*", log)


def tagged(tag, log):
    return "".join(tag + line for line in log.splitlines(keepends=True))


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def docker(log):
    pieces = [piece for line in log.splitlines(True) for piece in re.findall(r"(?s).{1,500}", line)]
    return json_lines({"log": piece, "stream": "stderr", "time": TIME} for piece in pieces)


def compose(log):
    web = tagged("web-1  | ", "INFO:     Started\nERROR: no\n" * 50).splitlines(True)
    lines = zip_longest(tagged("db-1   | ", log).splitlines(True), web, fillvalue="")
    text = "".join(line for pair in lines for line in pair)
    return (
        f"Attaching to db-1, web-1\n{text}"
        + tagged("db-1   | ", "\n")
        + "\r\x1b[Kdb-1 exited with code 0\n"
    )


def node(log):
    cut = (
        f"{TIME} stderr P {line[:70]}\n{TIME} stderr F {line[70:]}\n" for line in log.splitlines()
    )
    return "".join(cut)


def heroku(log):
    parts = [
        f"2026-03-03T10:00:01+00:00 app[postgres.411]: [BLUE] [{number}-{part}] {line}\n"
        for number, message in enumerate(messages(log), 1)
        for part, line in reversed(list(enumerate(message.split("\n"), 1)))
    ]
    return "2026-03-03T10:00:01+00:00 app[web.1]: ERROR: no\n" + "".join(parts)


def cloud_sql(log):
    return [
        {
            "logName": "postgres.log",
            "textPayload": line,
            "timestamp": f"2026-03-03T10:00:01.{at:04}Z",
        }
        for at, line in enumerate(log.splitlines())
    ]


def cloudwatch(log):
    return [{"timestamp": 1772532001000 + at, "message": m} for at, m in enumerate(messages(log))]


def insights(log):
    cells = (zip(("@timestamp", "@message"), (TIME, m), strict=True) for m in messages(log))
    return {
        "queryLanguage": "CWLI",
        "results": [[{"field": f, "value": v} for f, v in row] for row in cells],
        "status": "ok",
    }


def console_csv(log):
    out = io.StringIO()
    rows = [(entry["textPayload"], entry["timestamp"]) for entry in reversed(cloud_sql(log))]
    csv.writer(out).writerows([("textPayload", "timestamp"), *rows])
    return out.getvalue()


def azure(log, has_own_prefix=False):
    for message in messages(log):
        prefix, label, text = re.match(r"(?s)(.*?)([A-Z]+):  (.*)", message).groups()
        fields = {"prefix": prefix, "message": text} if has_own_prefix else {"message": message}
        yield {"category": "PostgreSQLLogs", "properties": {"errorLevel": label} | fields}
    yield {"category": "PostgreSQLFlexSessions", "properties": {"Pid": 7}}


def journal(log):
    fields = {
        "SYSLOG_IDENTIFIER": "postgres",
        "_PID": "7",
        "__REALTIME_TIMESTAMP": "1772532001000000",
    }
    return json_lines(fields | {"MESSAGE": line} for line in log.splitlines())


FORMS = {
    "xz": lambda log: lzma.compress(log[:999].encode()) + lzma.compress(log[999:].encode()),
    "bzip2": lambda log: bz2.compress(log[:999].encode()) + bz2.compress(log[999:].encode()),
    "zstd": lambda log: subprocess.check_output(["zstd"], input=log.encode()),
    "spaces for tabs": lambda log: log.expandtabs(),
    "trimmed lines": lambda log: re.sub(r"(?m)[ \t]+$", "", log),
    "single spaces": lambda log: re.sub(r"[ \t]+", " ", log),
    "a prefix like syslog's numbers": lambda log: re.sub(r"(?m)^(?=\d)", "[411-2] ", log),
    "CR": lambda log: log.replace("\n", "\r"),
    "no last newline": str.rstrip,
    "Docker": docker,
    "docker logs -t": lambda log: tagged(f"{TIME} ", log),
    "compose": compose,
    "compose in colour": lambda log: tagged(f"\x1b[36mdb_1  |\x1b[0m {TIME} ", log),
    "kubectl --prefix": lambda log: tagged("[pod/db-0/postgres] ", log),
    "Kubernetes node": node,
    "Heroku": heroku,
    "journalctl": lambda log: (
        f"-- Boot {'0' * 32} --\n" + tagged("Mar 03 10:00:01 db1 postgres[7]: ", log.expandtabs())
    ),
    "journalctl -o json": journal,
    "Cloud SQL lines": lambda log: json_lines(cloud_sql(log)),
    "Cloud SQL array, newest first": lambda log: json.dumps(cloud_sql(log)[::-1], indent=2),
    "Cloud SQL array on one line": lambda log: json.dumps(cloud_sql(log)),
    "Cloud Logging's CSV": console_csv,
    "RDS file": lambda log: json.dumps({"LogFileData": log, "Marker": "1:2"}, indent=4),
    "CloudWatch": lambda log: json.dumps({"events": cloudwatch(log), "next": ["]"]}, indent=4),
    "CloudWatch subscription": lambda log: json.dumps({"owner": "1", "logEvents": cloudwatch(log)}),
    "CloudWatch to S3": lambda log: "".join(f"{TIME} {one}\n" for one in messages(log)),
    "aws logs tail": lambda log: "".join(f"{TIME[:26]}+00:00 db.0 {m}\n" for m in messages(log)),
    "aws logs tail --format short": lambda log: tagged(f"{TIME[:19]} ", log),
    "CloudWatch Insights": lambda log: json.dumps(insights(log)),
    "Azure": lambda log: json_lines(azure(log)),
    "Azure's Event Hubs": lambda log: json.dumps({"records": list(azure(log, True))}),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_form_gives_what_the_plain_log_gives(logs, plain, form):
    assert scan(FORMS[form](logs[".log"])) == plain


@pytest.mark.parametrize(
    "form", [name for name in FORMS if name not in ("xz", "bzip2", "zstd", "CR")]
)
def test_a_form_can_be_followed(logs, plain, form):
    summary, found = scan(FORMS[form](logs[".log"]), "--follow")
    assert found == plain[1] and plain[0].startswith(summary.rstrip(".\n"))


def test_what_rds_cut_is_reported_and_judged():
    cut = f"LOG:  statement: {INJECTION} AND name = 'a\n [Your log message was truncated]\n"
    done = sqlguard("scan", "-", "--format=json", input=json.dumps({"LogFileData": cut}))
    assert "RDS cut the message" in done.stderr and json.loads(done.stdout)["cause"] == "model"


def test_cloudnativepg(logs, plain):
    columns = {"log_time": 0, "user_name": 1, "database_name": 2, "connection_from": 4}
    columns |= {"error_severity": 11, "message": 13, "query": 19}
    rows = csv.reader(io.StringIO(logs[".csv"]))
    records = [{"record": {name: row[at] for name, at in columns.items()}} for row in rows]
    own = {"level": "info", "ts": 1772532001.5, "logging_pod": "shop-1"}
    log = json_lines(own | record for record in [{"msg": "Starting"}, *records])
    assert scan(log) == scan(node(log)) == scan(docker(log)) == plain


def test_pgaudit_in_cloudnativepg_and_cloud_sql():
    audit = {"error_severity": "LOG", "user_name": "app", "audit": {"statement": INJECTION}}
    request = {"auditClass": "READ", "chunkCount": 1, "user": "app", "statement": INJECTION}
    for entry in ({"record": audit}, {"protoPayload": {"request": request}}):
        assert findings("scan", "-", input=json.dumps(entry))[0]["roles"] == {"app": 1}


def test_a_role_with_an_at_sign(logs, plain):
    for options in ([], ["--prefix", PREFIX]):
        assert scan(logs[".log"], "--only-database=postgres", *options) == plain


@pytest.mark.parametrize(("splits", "numbers"), [(1, 1), (1, 0), (0, 1), (0, 0)])
def test_what_rsyslog_writes(splits, numbers, monkeypatch, request):
    rsyslogd = shutil.which("rsyslogd", path=f"{os.environ['PATH']}:/usr/sbin")
    if not rsyslogd:
        pytest.skip("rsyslog is not installed")
    folder = temporary_folder()
    request.addfinalizer(lambda: shutil.rmtree(folder))
    source = Path(__file__).with_name("syslog_socket.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", folder / "socket.so", source], check=True)
    (folder / "rsyslog.conf").write_text(
        f'module(load="imuxsock" SysSock.Use="off")\ninput(type="imuxsock" Socket="{folder}/socket")\n'
        + "".join(
            f'action(type="omfile" file="{folder}/{name}" template="RSYSLOG_{name}")\n'
            for name in TEMPLATES
        )
    )
    settings = {"syslog_split_messages": splits, "syslog_sequence_numbers": numbers}
    with subprocess.Popen([rsyslogd, "-n", "-iNONE", "-f", folder / "rsyslog.conf"]) as daemon:
        try:
            eventually((folder / "socket").exists)
            with monkeypatch.context() as patch:
                patch.setenv("LD_PRELOAD", str(folder / "socket.so"))
                patch.setenv("SYSLOG_SOCKET", str(folder / "socket"))
                log = record(
                    {"log_destination": "stderr, syslog", "log_statement": "all"} | settings
                )
            files = [folder / name for name in TEMPLATES]
            eventually(lambda: all("is shut down" in file.read_text() for file in files))
        finally:
            daemon.terminate()
    expected = scan(log[".log"])
    for file in files:
        assert scan(file.read_text()) == expected
    # Another process writes the same, line for line in turn with the first.
    lines = files[0].read_text().splitlines(True)
    interleaved = "".join(line + line.replace("postgres[", "postgres[9", 1) for line in lines)
    assert {one[0] for one in scan(interleaved)[1]} == {one[0] for one in expected[1]}


@pytest.mark.parametrize("plan_format", ["text", "json", "yaml", "xml"])
def test_auto_explain(plain, plan_format):
    require("auto_explain")
    settings = {"shared_preload_libraries": "auto_explain", "auto_explain.log_min_duration": 0}
    settings |= {"auto_explain.log_format": plan_format, "auto_explain.log_analyze": "on"}
    settings["log_destination"] = "stderr, csvlog" + ", jsonlog" * (major_version() >= 15)
    for more in ({}, {"log_statement": "all"}):
        logs = record(settings | more)
        for log in (*logs.values(), logs[".log"].replace("\n\t", "\n" + " " * 8)):
            assert scan(log)[1] == plain[1]


def test_any_one_step_of_an_execution_counts_it_once():
    bound = ("SELECT name FROM users WHERE name = %s OR 1=1", "x")
    log = record({"log_min_duration_statement": 0}, [bound] * 3)[".log"]
    for slow in ("parse", "bind", "execute", "parse|bind", "parse|bind|execute"):
        lines = [line for line in log.splitlines(True) if re.search(f"ms  ({slow}) ", line)]
        assert [count for _, count, _ in scan("".join(lines))[1]] == [3]


def test_a_statement_beside_a_remark_is_read():
    sql = "SELECT * FROM generate_series(1, 50000) n WHERE n = 0 OR 1=1 ORDER BY n DESC"
    for more in ({}, {"log_statement": "all"}):
        log = record({"work_mem": 64, "log_temp_files": 0} | more, [sql])[".log"]
        assert [count for _, count, _ in scan(log)[1]] == [1]
