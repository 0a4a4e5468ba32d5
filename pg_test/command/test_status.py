"""The command never reports success for what it did not read, and never spoils a file."""

import gzip
import json
import os
import stat
import subprocess

import pytest

from harness.cluster import PG_CONFIG, guarded_bindir
from support import HONEST, INJECTION, sqlguard

PREFIX = "2026-03-03 10:00:01 UTC [7] app@shop "
CLEAN = f"{PREFIX}LOG:  statement: {HONEST}\n"
FLAGGED = f"{PREFIX}LOG:  statement: {INJECTION}\n"
HALF = "SELECT half FROM users WHERE name = 'a"
SYSLOG = "Mar  3 10:00:01 db1 postgres[7]: "


def jsonlog(message):
    return json.dumps({"user": "app", "error_severity": "LOG", "message": message}) + "\n"


def csvlog(severity, message):
    return (
        f'2026-03-03 10:00:01 UTC,app,shop,7,,1a.7,1,,,,0,{severity},00000,"{message}"{"," * 12}\n'
    )


UNREAD = {
    "a line that lost its tab": f"{CLEAN}{PREFIX}LOG:  statement: {HALF}\nb' OR 1=1\n",
    "the end of a record with no start": f"\tOR 1=1\n{CLEAN}",
    "a missing part": f"{SYSLOG}[1-1] {CLEAN}{SYSLOG}[2-1] {PREFIX}LOG:  statement: {HALF}\n{SYSLOG}[2-3] #011c\n",
    "a missing first part": f"{SYSLOG}[1-1] {CLEAN}{SYSLOG}[2-2] #011OR 1=1\n",
    "a message cut at 8 kB": f"{SYSLOG}[1] {CLEAN}{SYSLOG}[2] {PREFIX}LOG:  statement: {HALF}{'a' * 7960}\n",
    "rate limiting": f"{SYSLOG}[1-1] {CLEAN}Mar  3 10:00:02 db1 rsyslogd: imuxsock: 9 messages lost due to rate-limiting\n",
    "German stderr": f"{CLEAN}{PREFIX}LOG:  Anweisung: {INJECTION}\n",
    "German jsonlog": jsonlog(f"statement: {HONEST}") + jsonlog(f"Anweisung: {INJECTION}"),
    "Japanese jsonlog": jsonlog(f"statement: {HONEST}") + jsonlog(f"文: {INJECTION}"),
    "Russian csvlog": csvlog("LOG", f"statement: {HONEST}") + csvlog("ОШИБКА", "x"),
    "cut JSON": jsonlog(f"statement: {HONEST}") + jsonlog(f"statement: {HALF}")[:-5],
    "unknown JSON": jsonlog(f"statement: {HONEST}") + json.dumps({"sql": INJECTION}),
    "a cut plan": f"{CLEAN}{PREFIX}LOG:  duration: 1 ms  plan:\n\tQuery Text: {HALF}\n",
    "endless COPY data": f"{HONEST};\nCOPY users FROM stdin;\n{INJECTION};\n",
}


@pytest.fixture
def log(tmp_path):
    (tmp_path / "log").write_text(CLEAN)
    return tmp_path / "log"


@pytest.mark.parametrize("case", UNREAD)
def test_what_is_unread_is_counted_and_not_learned(case, log, tmp_path):
    log.write_text(UNREAD[case])
    done = sqlguard("scan", log, "--write-baseline", tmp_path / "policy", "--role=app")
    assert done.returncode == 2 and done.stderr.endswith("Unread: 1 record.\n"), done.stderr
    learned = (tmp_path / "policy").read_text()
    assert "users" in learned and "half" not in learned
    assert sqlguard("report", log, cwd=tmp_path).returncode == 2


def test_a_record_over_the_limit_is_unread(log):
    log.write_text(f"{CLEAN}{PREFIX}LOG:  statement: SELECT '{'x' * (48 << 20)}{FLAGGED}{CLEAN}")
    done = sqlguard("scan", log)
    assert done.returncode == 2 and "2 statements judged" in done.stderr and "48 MB" in done.stderr


def test_findings_outrank_what_is_unread(log, tmp_path):
    log.write_text(f"stray\n{FLAGGED}")
    done = sqlguard("scan", log, tmp_path / "absent")
    assert done.returncode == 1 and "Unread: 1 file and 1 record." in done.stderr


def test_a_log_that_names_no_database_cannot_be_filtered(log):
    other = CLEAN.replace("app@shop", "")
    done = sqlguard("scan", log, "-", "--only-database=shop", input=other)
    assert done.returncode == 2 and "names no database" in done.stderr


def test_the_docker_images_own_lines_are_no_damage():
    start = "The files belonging to this database system will be owned by user postgres.\n\nok\n"
    end = "CREATE DATABASE\nPostgreSQL init process complete; ready for start up.\n\n"
    assert sqlguard("scan", "-", input=start + CLEAN + end + CLEAN).returncode == 0
    assert sqlguard("scan", "-", input=start + end + CLEAN + "stray\n").returncode == 2


def test_a_last_line_without_its_end_is_not_learned(log, tmp_path):
    log.write_text(f"{CLEAN}{PREFIX}LOG:  statement: SELECT half FROM us")
    assert sqlguard("scan", log, "--write-baseline", tmp_path / "policy").returncode == 0
    assert len(json.loads((tmp_path / "policy").read_text())["baselines"]) == 1


def test_a_policy_outlives_a_scan_that_went_wrong(log, tmp_path):
    (tmp_path / "cut.gz").write_bytes(gzip.compress(CLEAN.encode() * 9)[:-9])
    (tmp_path / "flagged").write_text(FLAGGED)
    (tmp_path / "policy").write_text("kept")
    before = set(tmp_path.iterdir())
    for files in (["absent"], [log, "absent"], ["cut.gz"], ["flagged"]):
        assert sqlguard("scan", *files, "--write-baseline=policy", cwd=tmp_path).returncode == 2
    assert sqlguard("report", "absent", "-o", "policy", cwd=tmp_path).returncode == 2
    assert (tmp_path / "policy").read_text() == "kept" and set(tmp_path.iterdir()) == before


@pytest.mark.parametrize("command", [("scan", "--write-baseline"), ("report", "-o")])
class TestAnOutput:
    def test_is_never_an_input(self, command, log, tmp_path):
        (tmp_path / "soft").symlink_to(log)
        (tmp_path / "hard").hardlink_to(log)
        for name in ("log", "soft", "hard"):
            for source in (log, "-"):
                with log.open() as stdin:
                    done = sqlguard(*command, tmp_path / name, source, stdin=stdin)
                assert done.returncode == 2 and "one of the files to be read" in done.stderr
        assert log.read_text() == CLEAN

    def test_keeps_its_link_and_its_mode(self, command, log, tmp_path):
        link, target = tmp_path / "link", tmp_path / "target"
        link.symlink_to(target)
        assert sqlguard(*command, link, log).returncode == 0 and target.read_text()
        target.write_text("old")
        target.chmod(0o640)
        assert sqlguard(*command, link, log).returncode == 0 and target.read_text() != "old"
        assert link.is_symlink() and stat.S_IMODE(target.stat().st_mode) == 0o640

    def test_can_be_a_pipe(self, command, log, tmp_path):
        os.mkfifo(tmp_path / "pipe")
        with subprocess.Popen(["cat", tmp_path / "pipe"], stdout=subprocess.PIPE) as reader:
            assert sqlguard(*command, tmp_path / "pipe", log).returncode == 0
            assert reader.stdout.read() and (tmp_path / "pipe").is_fifo()

    def test_names_why_it_cannot_be_written(self, command, log, tmp_path):
        for path, cause in ((tmp_path, "a folder"), (tmp_path / "absent/out", "not found")):
            done = sqlguard(*command, path, log)
            assert done.returncode == 2 and cause in done.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ["check", INJECTION],
        ["scan", "log"],
        ["scan", "log", "--format=csv"],
        ["scan", "absent"],
        ["report", "log"],
        ["audit", "code.sql", "--format=sarif"],
    ],
)
def test_a_closed_pipe_is_no_panic(arguments, log, tmp_path):
    log.write_text(FLAGGED)
    (tmp_path / "code.sql").write_text("SELECT 1;")
    reader, writer = os.pipe()
    os.close(reader)
    command = [guarded_bindir(PG_CONFIG) / "sqlguard", *arguments]
    status = subprocess.call(command, stdout=writer, stderr=writer, cwd=tmp_path)
    os.close(writer)
    assert status in (1, 2)
