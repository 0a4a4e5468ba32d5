"""sqlguard report."""

import re
import socket
from html.parser import HTMLParser

from harness.cluster import ROOT
from support import INJECTION, outcome, sqlguard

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


def test_an_auditor_gets_a_page_from_the_database(db, tmp_path):
    grants = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/auditing.md").read_text(), re.S)[0]
    db.admin(grants.replace("auditor", "other"))
    environment = db.cluster.environment(db.name, "other")
    assert "Nothing was flagged" in report(tmp_path, status=0, env=environment)
    app = db.connect()
    assert [outcome(app, sql) for sql in (HOSTILE, INJECTION, INJECTION)] == ["42Q01"] * 3
    db.admin("SELECT sqlguard.flush()")
    text = report(tmp_path, env=environment)
    assert all(
        part in text for part in ("3 flagged", "3 blocked", "Timeline", "Similar cases", MARKUP)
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
