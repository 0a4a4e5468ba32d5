"""sqlguard scan --follow misses nothing and repeats nothing, however the log moves."""

import csv
import gzip
import json
import os
import shutil
import signal
import subprocess
import time

import psycopg
import pytest

from harness.cluster import PG_CONFIG, Cluster, guarded_bindir
from support import HONEST, SPLICED, distinct_injection, eventually, outcome, sqlguard, stopped

BY_NAME = "SELECT id FROM users WHERE name = '{}'"
MARKED = "select name from users where id = <<input>>"


def lines(*statements):
    prefix = "2026-03-03 10:00:01 UTC [7] app@shop"
    return "".join(f"{prefix} LOG:  statement: {sql}\n" for sql in statements)


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def attack(path, *numbers):
    append(path, lines(*map(distinct_injection, numbers)))


class Follower:
    def __init__(self, folder, *arguments):
        self.out, self.errors = folder / "out", folder / "errors"
        command = [guarded_bindir(PG_CONFIG) / "sqlguard", "scan", "--follow", "--format=json"]
        with self.out.open("w") as out, self.errors.open("w") as errors:
            self.process = subprocess.Popen(
                [*command, *arguments], stdin=subprocess.PIPE, stdout=out, stderr=errors
            )

    def findings(self):
        return [json.loads(line) for line in self.out.read_text().split("\n")[:-1]]

    def wait_for(self, count):
        eventually(lambda: len(self.findings()) >= count or self.process.poll() is not None)
        assert len(self.findings()) == count, self.errors.read_text()
        return self.findings()[-1]

    def queries(self):
        return [one["injectable_query"] for one in self.findings() if "point" in one]

    def send(self, text):
        self.process.stdin.write(text.encode())
        self.process.stdin.flush()

    def stop(self):
        """All that it said besides its findings."""
        self.process.terminate()
        self.process.wait(20)
        return self.errors.read_text()


@pytest.fixture
def follow(tmp_path_factory):
    started = []

    def start(*arguments):
        started.append(Follower(tmp_path_factory.mktemp("output"), *arguments))
        return started[-1]

    yield start
    for follower in started:
        with follower.process as process:
            process.kill()


@pytest.fixture
def log(tmp_path):
    """Long enough that its first bytes tell it from any other."""
    (tmp_path / "logs").mkdir()
    append(tmp_path / "logs/server.log", lines(*[HONEST] * 20, distinct_injection(0)))
    return tmp_path / "logs/server.log"


def summary(honest, flagged):
    return f"{honest + flagged} statements judged; {flagged} flagged.\n"


def by_rename(log):
    log.rename(f"{log}.1")


def by_copytruncate(log):
    shutil.copy(log, f"{log}.1")
    os.truncate(log, 0)


def by_download(log):
    shutil.copy(log, log.with_name(".part"))
    log.with_name(".part").rename(log)


ROTATIONS = pytest.mark.parametrize("rotate", [by_rename, by_copytruncate, by_download])


@pytest.mark.parametrize("destination", ["stderr", "csvlog"])
def test_a_real_servers_folder(follow, destination):
    settings = {"logging_collector": "on", "log_destination": destination, "log_statement": "all"}
    with Cluster(settings | {"log_line_prefix": "%m [%p] %q%u@%d "}) as cluster:
        cluster.sql("CREATE TABLE users (id int, name text, role text)")
        follower = follow(cluster.data / "log")
        with psycopg.connect(cluster.dsn(), autocommit=True) as app:
            for sql in [HONEST, BY_NAME.format("ann")] * 3:
                outcome(app, sql)
            cluster.reload({"log_filename": "next.log"})
            eventually(lambda: list((cluster.data / "log").glob("next.*")))
            outcome(app, SPLICED.replace(" OR", "\nOR"))
            assert follower.wait_for(1)["injectable_query"] == MARKED
            assert outcome(app, BY_NAME.format("D'Arcy")) == "42601"
            broken = follower.wait_for(2)
        assert broken["injectable_query"] == "select id from users where name = <<input>>"
        assert broken["cause"] == "probe" and "arcy" not in str(broken).lower()
        assert follower.stop().endswith("judged; 2 flagged.\n")


@ROTATIONS
@pytest.mark.parametrize("names_folder", [False, True])
def test_what_was_written_just_before_a_rotation_is_read(follow, log, rotate, names_folder):
    follower = follow(log.parent if names_folder else log)
    follower.wait_for(1)
    with stopped(follower.process.pid):
        attack(log, 1)
        rotate(log)
        # The new log is longer than the old one, so its size does not give it away.
        append(log, lines(distinct_injection(2), *[HONEST] * 40, SPLICED))
    follower.wait_for(4)
    assert follower.queries() == [MARKED]
    assert follower.stop() == summary(60, 4)


@ROTATIONS
def test_a_rotation_while_it_was_not_running(follow, log, rotate, tmp_path):
    first = follow(log, "--state", tmp_path / "state")
    first.wait_for(1)
    first.stop()
    attack(log, 1)
    rotate(log)
    append(log, lines(SPLICED))
    second = follow(log, "--state", tmp_path / "state")
    second.wait_for(2)
    assert second.queries() == [MARKED] and 22 in [one["line"] for one in second.findings()]
    assert second.stop() == summary(0, 2)


def test_a_renamed_log_that_is_still_written_to(follow, log, tmp_path):
    follower = follow(log)
    follower.wait_for(1)
    log.rename(tmp_path / "elsewhere")
    attack(log, 1)
    follower.wait_for(2)
    attack(tmp_path / "elsewhere", 2)
    follower.wait_for(3)
    assert follower.stop() == summary(20, 3)


def test_a_copy_is_not_read_and_a_log_that_only_begins_alike_is(follow, log):
    follower = follow(log.parent)
    follower.wait_for(1)
    shutil.copy(log, f"{log}.1")
    attack(log, 1)
    follower.wait_for(2)
    os.truncate(log, 0)
    attack(log, 2)
    follower.wait_for(3)
    append(log.with_name("other.log"), lines(*[HONEST] * 20, distinct_injection(3)))
    follower.wait_for(4)
    assert follower.stop() == summary(40, 4)


def test_old_logs_are_read_oldest_first_and_closed(follow, tmp_path):
    for age, text in enumerate([lines(SPLICED), *(lines(f"{HONEST}{n}") for n in range(300))]):
        append(tmp_path / f"{age}.log", text)
        os.utime(tmp_path / f"{age}.log", (time.time() - 1000 - age,) * 2)
    (tmp_path / "older.log.gz").write_bytes(gzip.compress(lines(HONEST).encode()))
    follower = follow(tmp_path)
    assert follower.wait_for(1)["injectable_query"] == MARKED
    assert len(os.listdir(f"/proc/{follower.process.pid}/fd")) < 30
    attack(tmp_path / "7.log", 1)
    assert follower.wait_for(2)["line"] == 2
    assert follower.stop() == summary(300, 2)


def test_half_a_line_is_waited_for_across_a_restart(follow, log, tmp_path):
    whole = lines(BY_NAME.format("a' OR 'b' = 'b"))
    append(log, whole[:-9])
    attack(tmp_path / "other", 1)
    first = follow(log, tmp_path / "other", "--state", tmp_path / "state")
    first.wait_for(2)
    assert first.stop() == summary(20, 2)
    append(log, whole[-9:])
    second = follow(log, tmp_path / "other", "--state", tmp_path / "state")
    assert second.wait_for(1)["cause"] == "model"
    assert second.stop() == "1 statement judged; 1 flagged.\n"


def test_a_crash_loses_neither_context_nor_seals(follow, log, tmp_path):
    state = tmp_path / "state"
    broken = BY_NAME.format("D'Arcy")
    error = lines("").replace("LOG:  statement: ", 'ERROR:  syntax error at or near "Arcy"')
    append(log, lines(*[BY_NAME.format("topsecret")] * 3) + error)
    append(log, lines(broken).replace("LOG:  statement:", "STATEMENT: "))
    first = follow(log, "--state", state)
    first.wait_for(2)
    progress = state / "progress.json"
    eventually(lambda: progress.exists() and f":{log.stat().st_size}," in progress.read_text())
    assert "another scan is using it" in sqlguard("scan", "-f", log, "--state", state).stderr
    first.process.send_signal(signal.SIGKILL)
    first.process.wait()
    saved = (state / "context.jsonl").read_text()
    assert "topsecret" not in saved and state.stat().st_mode & 0o077 == 0
    append(state / "context.jsonl", '{"database": 1, "ro')
    # Only the seal flags the last of these.
    harmless = BY_NAME.format("a' AND name <> 'b")
    append(log, lines(*[HONEST] * 3, SPLICED, harmless))
    second = follow(log, "--state", state)
    assert second.wait_for(2)["score"] == 1
    assert second.stop() == summary(3, 2)
    assert (state / "context.jsonl").read_text() == saved
    unsealed = lines(*[BY_NAME.format("a")] * 3, harmless)
    assert sqlguard("scan", "-", input=unsealed).returncode == 0


def test_a_log_that_vanished_unread_is_reported(follow, log, tmp_path):
    first = follow(log.parent, "--state", tmp_path / "state")
    first.wait_for(1)
    first.stop()
    log.unlink()
    append(log.with_name("next.log"), lines(HONEST))
    second = follow(log.parent, "--state", tmp_path / "state")
    eventually(lambda: "server.log from line 22 on" in second.errors.read_text())
    assert "Unread: 1 file." in second.stop() and second.process.returncode == 2


def test_a_pipe(follow, tmp_path):
    follower = follow("-", "--state", tmp_path / "state")
    follower.send(lines(*[HONEST] * 3, distinct_injection(1)))
    follower.wait_for(1)
    # A finding is printed once, and counted each time.
    follower.send(lines(distinct_injection(1), distinct_injection(2)).rstrip())
    follower.process.stdin.close()
    assert follower.process.wait(20) == 1
    assert (len(follower.findings()), follower.errors.read_text()) == (2, summary(3, 3))
    again = sqlguard(
        "scan", "-f", "-", "--format=csv", "--state", tmp_path / "state", input=lines(SPLICED)
    )
    assert [row["injectable_query"] for row in csv.DictReader(again.stdout.splitlines())] == [
        MARKED
    ]


def test_another_containers_lines_hold_nothing_up(follow):
    follower = follow("-")
    follower.send("db-1  | " + lines(distinct_injection(1)))
    eventually(lambda: follower.send("web-1  | GET /\n") or follower.findings())


def test_what_cannot_be_followed_is_an_error(log, tmp_path):
    (tmp_path / "old.gz").write_bytes(gzip.compress(log.read_bytes()))
    (tmp_path / "progress.json").write_text("{")
    for arguments, text, cause in [
        ([tmp_path / "absent"], "", "No such file"),
        ([tmp_path / "old.gz"], "", "it is compressed"),
        ([log, "--state", tmp_path], "", "progress.json is damaged"),
        ([log.parent, "--state", log.parent], "", "the folder of --state"),
        (["-"], "", "found no statement"),
        (["-"], "Anweisung: SELECT 1\n", "no PostgreSQL log"),
        (["-"], "Anweisung: SELECT 1\n" * 20_000, "no PostgreSQL log"),
    ]:
        done = sqlguard("scan", "--follow", *arguments, input=text, timeout=60)
        assert done.returncode == 2 and cause in done.stderr
