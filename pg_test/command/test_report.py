"""sqlguard report."""

import re
import socket
from html.parser import HTMLParser
from urllib.parse import quote

from harness.cluster import PRELOAD, Cluster
from support import HONEST, INJECTION, Database, make_known, outcome, sqlguard

MARKUP = "</pre><script>alert(1)</script><img src=x>"
HOSTILE = f'SELECT 1 AS "{MARKUP}", {INJECTION[7:]}'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags |= {tag, *(name for name, _ in attributes)}

    def handle_data(self, data):
        self.text += data


def report(tmp_path, *arguments, status=1, **options):
    done = sqlguard("report", "-o", tmp_path / "report.html", *arguments, **options)
    assert done.returncode == status, done.stderr
    page = Page(tmp_path / "report.html")
    assert not page.tags & {"script", "img", "src", "href", "link"}
    return page.text


def flag_some(db, cluster=None):
    """Gives the role app one injection point, through which two rows were read."""
    app = db.connect(cluster=cluster)
    make_known(app, HONEST)
    assert outcome(app, f"{INJECTION} /*route='{quote(MARKUP)}'*/") == "ok"
    (cluster or db.cluster).sql("SELECT sqlguard.flush()", database=db.name)


def test_a_reader_gets_a_page_that_opens_with_what_matters(db, tmp_path):
    db.admin(f"CREATE ROLE {db.name}_reader LOGIN IN ROLE sqlguard_reader")
    environment = db.cluster.environment(db.name, f"{db.name}_reader")
    assert "Nothing was flagged" in report(tmp_path, status=0, env=environment)
    app = db.connect()
    assert [outcome(app, sql) for sql in (HOSTILE, INJECTION, INJECTION)] == ["42Q01"] * 3
    db.set_for_app("mode = log")
    flag_some(db)
    db.admin(f"SELECT sqlguard.allow_statement('other', 'SELECT 1', '{MARKUP}')")
    text = report(tmp_path, env=environment)
    parts = [
        "1 injectable", "4 flagged", "1 ran", "3 blocked", "where id = <<input>>", "1 ran (0 failed, 2 rows)",
        f"route = {MARKUP}", "What got through", "public.users", "Other flagged", MARKUP, "Coverage",
        "role in database", "Changes", "exceptions: insert", MARKUP, "Timeline",
    ]  # fmt: skip
    assert re.search(".*".join(map(re.escape, parts)), text, re.S), text
    assert "Each bar is 1h" not in text


def test_a_range_and_several_databases(db, tmp_path):
    other = Database(db.cluster, f"{db.name}_other")
    for one in (db, other):
        one.set_for_app("mode = log")
        flag_some(one)
    other.admin(
        "UPDATE sqlguard.alerts SET first_seen = '2001-02-03 04:00Z', last_seen = '2001-02-03 05:00Z'"
    )
    both = [f"--dbname={db.cluster.dsn(one.name)}" for one in (db, other, db)]
    assert all(part in report(tmp_path, *both) for part in ("2 injectable", "2 flagged"))
    for bound, named in [("--since=2002-01-01", db), ("--until=2001-02-04", other)]:
        text = report(tmp_path, *both, bound)
        assert "1 injectable" in text and f"app in {named.name}Seen" in text
    for wrong in (["--since=soon"], ["--since=today", "--until=yesterday"]):
        done = sqlguard("report", *both, *wrong, cwd=tmp_path)
        assert done.returncode == 2 and "--since" in done.stderr


def test_a_standby_adds_its_own_alerts_and_repeats_none(own_db, tmp_path):
    db = own_db()
    db.set_for_app("mode = log")
    flag_some(db)
    with Cluster(PRELOAD | {"port": 5433}, standby_of=db.cluster) as standby:
        flag_some(db, standby)
        servers = [f"--dbname={server.dsn(db.name)}" for server in (standby, db.cluster)]
        for given in (servers, servers[:1]):
            text = report(tmp_path, *given)
            assert all(
                part in text
                for part in ("1 injectable", "2 ran (0 failed, 4 rows)", "primary_conninfo")
            )


def test_a_page_from_a_scan(tmp_path):
    (tmp_path / "log").write_text(
        f"2026-01-01 10:00:00 UTC [7] <b>@shop LOG:  statement: {HOSTILE}\n"
    )
    text = report(tmp_path, tmp_path / "log")
    assert all(part in text for part in ("1 judged", "1 flagged", "tautology", MARKUP, "<b>"))


def test_a_url_with_verified_tls(own_db, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    db = own_db()
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout data/server.key -out data/server.crt"
    db.cluster.run_as_owner("openssl", *request.split())
    db.cluster.configure({"listen_addresses": "127.0.0.1", "port": port, "ssl": "on"})
    db.cluster.restart()
    url = f"postgresql://postgres@127.0.0.1:{port}/{db.name}?sslmode=verify-full&sslrootcert="
    assert db.name in report(tmp_path, f"{url}{db.cluster.data}/server.crt", status=0)
    assert sqlguard("report", f"{url}/nonexistent", cwd=tmp_path).returncode == 2


def test_an_unguarded_database_is_named(shared_cluster, tmp_path):
    done = sqlguard("report", "-d", shared_cluster.dsn(), cwd=tmp_path)
    assert done.returncode == 2 and 'not installed in database "postgres"' in done.stderr
