# The ODBC driver's catalog functions, escapes and cursors.
debian odbc-postgresql libodbc2
pypi pyodbc==5.2.0
shop_schema
DRIVER=$(find "$PWD/root" /usr/lib -name psqlodbcw.so | head -1) python - <<'PY'
import os, pyodbc
server = "Driver={DRIVER};Server={PGHOST};Port={PGPORT};Database=postgres;Uid=postgres;".format(**os.environ)
for options in ["", "UseDeclareFetch=1;Fetch=5;UseServerSidePrepare=0;ShowSystemTables=1"]:
    db = pyodbc.connect(server + options)
    c = db.cursor()
    for call in [c.tables, c.procedures, c.procedureColumns, c.getTypeInfo, lambda: c.tables(schema="%", table="", catalog="")]:
        call().fetchall()
    for call in [c.tables, c.columns, c.statistics, c.primaryKeys, c.foreignKeys, c.rowIdColumns, c.rowVerColumns]:
        call("orders").fetchall(), call("customers", schema="public").fetchall()
    c.foreignKeys(foreignTable="orders").fetchall()
    c.execute("SELECT {fn UCASE(name)}, {fn LOCATE('c', name)} FROM customers WHERE joined > {d '2020-01-01'} AND city <> ?", "L'Aquila").fetchall()
    c.execute("SELECT * FROM {oj customers c LEFT OUTER JOIN orders o ON c.id = o.customer_id} WHERE name LIKE ? {escape '!'}", "c%").fetchall()
    c.executemany("INSERT INTO orders (customer_id, note) VALUES (?, ?)", [(1, "it's"), (2, None)])
    c.execute("UPDATE orders SET total = ? WHERE id = ?", 1.5, 2)
    db.rollback()
PY
