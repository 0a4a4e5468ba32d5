"""Shows the guard at work on a throwaway server."""

import subprocess

from .cluster import Cluster

SCRIPT = r"""
CREATE EXTENSION pg_sqlguard;
CREATE TABLE users (id int PRIMARY KEY, name text, password text);
INSERT INTO users VALUES (1, 'alice', 'hunter2'), (2, 'O''Brien', 'swordfish');

\echo '\n== Ordinary statements run, hostile text in proper quotes among them.\n'
SELECT id, name FROM users WHERE name = 'O''Brien';
SELECT id, name FROM users WHERE name = ''' OR ''1''=''1';

\echo '== In log mode, the default, an injection runs and is logged.\n'
SELECT id, name FROM users WHERE name = '' OR '1'='1';

\echo '== In block mode it is rejected.\n'
SET sqlguard.mode = block;
SELECT name FROM users WHERE id = 0 UNION SELECT password FROM users;

\echo '\n== The alerts hold no literal.\n'
SELECT sqlguard.flush() \g /dev/null
SELECT id, action, kind, round(score::numeric, 2) AS score, statement, evidence
FROM sqlguard.alerts ORDER BY id \gx
"""


def main() -> None:
    print("Starting a throwaway PostgreSQL in a temporary folder.\n", flush=True)
    with Cluster() as cluster:
        psql = ["psql", "-Xq", "--echo-queries", "--pset=pager=off"]
        subprocess.run(
            psql, input=SCRIPT, text=True, env=cluster.environment(), stderr=subprocess.STDOUT
        )
        actions = cluster.sql("SELECT action FROM sqlguard.alerts ORDER BY id").split()
        if actions != ["logged", "blocked"]:
            raise SystemExit(f"The demo went wrong. The server's log:\n{cluster.log()}")


if __name__ == "__main__":
    main()
