# TypeORM: schema synchronisation, find options, pagination and the query builder.
node_packages typeorm@0.3.20 pg@8.13.1 reflect-metadata@0.2.2
for_at_most 40 node - <<'JS'
const t = require("typeorm");
const id = { type: Number, primary: true, generated: true };
const entities = [
  { name: "Author", columns: { id, name: { type: String, unique: true }, role: { type: "enum", enum: ["staff", "guest"], default: "guest" } },
    relations: { posts: { type: "one-to-many", target: "Post", inverseSide: "author" } } },
  { name: "Tag", columns: { id, label: { type: String, comment: "Shown as a tag's title" } } },
  { name: "Post", columns: { id, title: { type: String }, views: { type: Number, default: 0 }, meta: { type: "jsonb", nullable: true },
      gone: { type: Date, deleteDate: true, nullable: true }, version: { type: Number, version: true } }, indices: [{ columns: ["title"] }],
    relations: { author: { type: "many-to-one", target: "Author", inverseSide: "posts", cascade: true }, tags: { type: "many-to-many", target: "Tag", joinTable: true, cascade: true } } },
].map((e) => new t.EntitySchema(e));
(async () => {
  const db = await new t.DataSource({ type: "postgres", url: process.env.URL, entities, synchronize: true, cache: true }).initialize();
  await db.synchronize(); await db.runMigrations();
  const posts = db.getRepository("Post"), attempt = async (f) => { try { await f(); } catch (e) { console.error(e.message); } };
  await posts.save({ title: "One", author: { name: "O'Neil" }, tags: [{ label: "a" }, { label: "b" }] });
  const filters = [{}, { id: t.In([]) }, { id: t.Not(t.In([1, 2])) }, { title: t.ILike("%o%") }, [{ views: t.Between(0, 9) }, { meta: t.IsNull() }],
    { author: { name: "O'Neil" } }, { id: t.Any([1, 2]) }, { views: t.Or(t.LessThan(3), t.In([])) }, { meta: t.JsonContains({ a: 1 }) }];
  for (const where of filters) for (const step of [
    () => posts.find({ where, comment: "posts#index" }), () => posts.exists({ where }), () => posts.sum("views", where),
    () => posts.findAndCount({ where, relations: { tags: true, author: true }, take: 5, order: { title: "ASC" } }),
    () => posts.find({ where, relations: { tags: true }, relationLoadStrategy: "query", cache: true, withDeleted: true }),
    () => posts.increment(where, "views", 1), () => posts.restore(where),
    () => posts.createQueryBuilder("p").where(where).orWhere(new t.Brackets((q) => q.whereInIds([]))).loadRelationCountAndMap("p.n", "p.tags").getMany(),
  ]) await attempt(step);
  await db.getRepository("Author").upsert({ name: "Ann", role: "staff" }, { conflictPaths: ["name"], skipUpdateIfNoValuesChanged: true });
  await posts.softDelete(1); await posts.remove(await posts.find({ withDeleted: true }));
  const runner = db.createQueryRunner();
  for (const step of [() => runner.renameColumn("author", "role", "kind"), () => runner.renameTable("post", "article"),
    () => runner.hasColumn("tag", "label"), () => runner.hasSchema("public"), () => runner.getViews(), () => runner.clearDatabase()]) await attempt(step);
  process.exit();
})();
JS
