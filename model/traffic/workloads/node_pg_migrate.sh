# node-pg-migrate running a migration up and down, and pg-promise's inlined batches.
node_packages node-pg-migrate@7.8.0 pg-promise@11.10.2
mkdir -p migrations
cat >migrations/1700000000000_start.js <<'JS'
exports.up = (m) => {
  m.createExtension("citext", { ifNotExists: true }); m.createType("mood", ["ok", "can't say"]); m.createRole("app", { login: true });
  m.createTable("users", { id: "id", name: { type: "citext", unique: true, comment: "The user's name" }, mood: "mood", age: { type: "int", check: "age > 0" } }, { comment: "People" });
  m.addColumns("users", { boss: { type: "int", references: "users", onDelete: "SET NULL" } }); m.createIndex("users", "lower(name)", { where: "age > 17" });
  m.createTrigger("users", "stamp", { when: "BEFORE", operation: ["INSERT", "UPDATE"], level: "ROW", language: "plpgsql" }, "BEGIN RETURN NEW; END;");
  m.createPolicy("users", "own", { using: "name = current_user OR boss IS NULL" }); m.createView("adults", {}, "SELECT id FROM users WHERE age > 17");
  m.createSequence("tickets", { start: 100 }); m.createDomain("zip", "text", { check: "VALUE ~ '^\\d+$'" }); m.renameColumn("users", "mood", "feeling");
};
JS
export DATABASE_URL=$URL
node-pg-migrate up >/dev/null
node - <<'JS'
const pgp = require("pg-promise")(), db = pgp(process.env.URL), h = pgp.helpers;
const rows = [{ id: 1, name: "O'Neil", age: 30 }, { id: 2, name: "Ann -- sales", age: null }];
const columns = new h.ColumnSet(["?id", "name", { name: "age", cast: "int" }], { table: "users" });
db.tx(async (t) => {
  await t.none(h.insert(rows, columns));
  await t.tx((s) => s.none(h.update(rows, columns) + " WHERE v.id = t.id"));
  await t.none(h.insert(rows, columns) + " ON CONFLICT (id) DO UPDATE SET " + columns.assignColumns({ from: "EXCLUDED", skip: "id" }));
  await t.multi("SELECT * FROM users WHERE name LIKE '%$1#%' LIMIT $2; SELECT count(*) FROM users", ["O'N", 10]);
  for (const name of [null, "Ann"]) await t.any("SELECT ${columns:name} FROM users WHERE (${name} IS NULL OR name = ${name}) AND id IN (${ids:csv})", { columns: ["id", "age"], name, ids: [1, 2] });
  await t.none(h.concat(rows.map((row) => ({ query: "DELETE FROM users WHERE id = ${id}", values: row }))));
  await t.func("version");
}).finally(pgp.end);
JS
node-pg-migrate down >/dev/null
