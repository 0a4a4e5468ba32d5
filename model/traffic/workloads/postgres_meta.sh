# The library behind Supabase Studio's table editor: catalog queries and multi-statement DDL.
node_packages @supabase/postgres-meta@0.84.2
shop_schema
for_at_most 40 node --input-type=module - <<'JS'
import { PostgresMeta } from "./node_modules/@supabase/postgres-meta/dist/lib/index.js";
const meta = new PostgresMeta({ connectionString: process.env.URL });
for (const part of Object.values(meta)) for (const options of [{}, { includeSystemSchemas: true, limit: 5, offset: 1 }, { includedSchemas: ["public"], includeColumns: true }])
  await part.list?.(options);
await meta.version.retrieve();
const made = [];
for (const [part, create, update] of [
  ["schemas", { name: "app" }, { name: "app2", owner: "postgres" }],
  ["roles", { name: "reader", can_login: true, config: { search_path: "public" } }, { connection_limit: 5, can_create_db: true }],
  ["tables", { name: "notes", comment: "A user's notes" }, { rls_enabled: true, replica_identity: "FULL", primary_keys: [] }],
  ["columns", { name: "rank", type: "int4", default_value: 1, is_unique: true, check: "rank > 0" }, { type: "int8", is_nullable: false, is_unique: false, check: "rank > 1" }],
  ["policies", { name: "own", table: "orders", definition: "true", command: "SELECT" }, { definition: "note = current_user", name: "mine" }],
  ["functions", { name: "add", args: ["a int", "b int"], definition: "select a + b", return_type: "int" }, { name: "plus", definition: "select b + a" }],
  ["triggers", { name: "again", table: "orders", function_name: "touch", activation: "AFTER", events: ["INSERT"], orientation: "ROW" }, { enabled_mode: "DISABLED" }],
  ["publications", { name: "feed", publish_insert: true, tables: ["orders"] }, { publish_delete: true, tables: ["customers"] }],
  ["extensions", { name: "hstore" }, { update: true }],
]) {
  const { data, error } = await meta[part].create({ ...create, table_id: made.find(([p]) => p == "tables")?.[1] });
  if (error) { console.error(part, error.message); continue; }
  made.unshift([part, data.id ?? data.name]);
  await meta[part].update(made[0][1], update);
}
const relation_id = made.find(([p]) => p == "tables")[1];
for (const verb of ["grant", "revoke"]) await meta.tablePrivileges[verb]([{ relation_id, grantee: "reader", privilege_type: "SELECT" }]);
for (const [part, id] of made) await meta[part].remove(id);
await meta.end();
JS
