"""PostgreSQL's own clients raise no alert in block mode."""

import subprocess

from harness.cluster import pg_config
from support import Database

META_COMMANDS = (
    "d da dA dAc dAf dAo dAp db dc dconfig dC dd dD ddp dE des det deu dew df dF dFd dFp dFt dg di dl dL "
    "dm dn do dO dp dP dPi dPt drds dRp dRs ds dt dT du dv dx dX dy l z"
).split()
SCHEMA = """
CREATE EXTENSION hstore;
CREATE EXTENSION postgres_fdw;
CREATE TYPE mood AS ENUM ('low', 'high');
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE TABLE events (id bigserial, owner int REFERENCES users, at date, size positive, feeling mood,
    twice int GENERATED ALWAYS AS (size * 2) STORED) PARTITION BY RANGE (at);
CREATE TABLE events_all PARTITION OF events DEFAULT;
CREATE INDEX ON events (owner) WHERE size > 1 OR feeling = 'low';
CREATE STATISTICS events_spread ON owner, size FROM events;
CREATE VIEW everyone AS SELECT name FROM users WHERE id < 5 UNION SELECT feeling::text FROM events;
CREATE MATERIALIZED VIEW totals AS SELECT owner, count(*) FROM events GROUP BY 1;
CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN IF new.at IS NULL OR new.at > now() THEN new.at := now(); END IF; RETURN new; END $$;
CREATE TRIGGER stamp BEFORE INSERT ON events_all FOR EACH ROW EXECUTE FUNCTION stamp();
CREATE RULE keep AS ON DELETE TO events DO INSTEAD NOTHING;
CREATE POLICY own ON users USING (name = current_user);
CREATE SERVER far FOREIGN DATA WRAPPER postgres_fdw;
CREATE USER MAPPING FOR app SERVER far;
CREATE FOREIGN TABLE remote (id int) SERVER far;
CREATE PUBLICATION changes FOR TABLE users;
COMMENT ON TABLE users IS 'it''s -- people; OR 1=1';
INSERT INTO events (owner, size) VALUES (1, 2);
SELECT lo_from_bytea(0, 'large');
"""


def test_pgbench(db):
    db.cluster.client("pgbench", "-i", "--foreign-keys", database=db.name)
    db.cluster.client("pgbench", "-i", "-I", "dtGvp", "--partitions=2", database=db.name)
    for mode in ("simple", "extended", "prepared"):
        scripts = ["-b", "tpcb-like", "-b", "simple-update", "-b", "select-only"]
        db.cluster.client("pgbench", "-M", mode, "-c", "3", "-t", "50", *scripts, database=db.name)
    assert db.alerts("statement") == []


def test_dump_restore_and_maintenance(db, tmp_path):
    db.cluster.sql(SCHEMA, database=db.name)
    target = Database(db.cluster, f"{db.name}_restored")
    target.admin("DROP TABLE users")
    for command in [
        ["pg_dump", "-Fd", "-j2", "-f", tmp_path / "dump"],
        ["pg_dump", "--column-inserts", "--clean", "-f", tmp_path / "dump.sql"],
        ["pg_dumpall", "--globals-only", "-l", db.name],
        ["pg_restore", "-j2", "--exit-on-error", "-d", target.name, tmp_path / "dump"],
        ["vacuumdb", "--analyze"],
        ["reindexdb"],
    ]:
        db.cluster.client(*command, database=db.name)
    assert target.admin("SELECT count(*) FROM everyone") == "3"
    assert db.alerts("statement") == target.alerts("statement") == []


def test_psql_meta_commands(db):
    db.cluster.sql(SCHEMA, database=db.name)
    commands = [
        f"\\{name}{suffix}"
        for name in META_COMMANDS
        for suffix in ("", "+", "+ public.e*")
        if name != "z"
    ]
    commands += [
        "\\z",
        "\\dS+ pg_class",
        "\\d+ *.*",
        "\\df+ stamp",
        "\\dx+",
        "\\dF+ english",
        "\\dFp+",
        "\\sf stamp",
        "\\sv everyone",
    ]
    psql = [pg_config("bindir") / "psql", "-X"]
    done = subprocess.run(
        psql,
        input="\n".join(commands),
        env=db.cluster.environment(db.name),
        capture_output=True,
        text=True,
    )
    assert "ERROR" not in done.stderr
    assert "Partition key: RANGE (at)" in done.stdout
    assert db.alerts("statement") == []


def test_a_role_without_grants_dumps_the_rest(db):
    dump = db.cluster.client("pg_dump", "--exclude-schema=sqlguard", database=db.name, user="app")
    assert "swordfish" in dump
