# Kysely's migrator, introspection, JSON helpers and optional filters.
node_packages kysely@0.27.5 pg@8.13.1
shop_schema
for_at_most 30 node - <<'JS'
const { Kysely, PostgresDialect, Migrator } = require("kysely"), { jsonArrayFrom } = require("kysely/helpers/postgres");
const db = new Kysely({ dialect: new PostgresDialect({ pool: new (require("pg").Pool)() }) });
(async () => {
  const first = { up: (d) => d.schema.createTable("pets").addColumn("id", "serial", (c) => c.primaryKey()).execute(), down: (d) => d.schema.dropTable("pets").execute() };
  const migrator = new Migrator({ db, provider: { getMigrations: async () => ({ first }) } });
  await migrator.migrateToLatest(); await migrator.migrateDown(); await db.introspection.getSchemas();
  const orders = (e) => e.selectFrom("orders").select("total").whereRef("customer_id", "=", "customers.id");
  const customers = db.selectFrom("customers");
  for (const filter of [(e) => e.and([]), (e) => e.or([]), (e) => e.or([e("city", "=", "Oslo"), e.or([])]), (e) => e.not(e.exists(orders(e))), (e) => e.between("id", 1, 5)])
    for (const query of [
      customers.select((e) => ["id", jsonArrayFrom(orders(e)).as("orders")]),
      customers.select((e) => e.case().when("active", "=", true).then("yes").else("no").end().as("state")),
      customers.select("name").unionAll(db.selectFrom("orders").select("note")),
      customers.select((e) => e.fn.countAll().filterWhere("city", "is", null).over().as("n")),
      db.updateTable("customers").set({ active: false }).returningAll(),
    ]) await query.where(filter).execute();
  await db.mergeInto("customers as c").using("orders as o", "o.id", "c.id").whenMatched().thenUpdateSet({ active: true }).execute();
  await db.destroy();
})();
JS
