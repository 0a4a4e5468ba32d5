# MikroORM inlines literals and sends schema changes as one string.
node_packages @mikro-orm/{core,postgresql,entity-generator}@6.6.16
for_at_most 40 node - <<'JS'
const { MikroORM, EntitySchema, LockMode } = require("@mikro-orm/postgresql");
const { EntityGenerator } = require("@mikro-orm/entity-generator");
const id = { type: "number", primary: true };
const entities = [
  { name: "Team", properties: { id, name: { type: "string", unique: true }, players: { kind: "1:m", entity: "Player", mappedBy: "team" } } },
  { name: "Skill", properties: { id, label: { type: "string" } } },
  { name: "Player", properties: { id, name: { type: "string" }, score: { type: "number", default: 0 }, stats: { type: "json", nullable: true },
      team: { kind: "m:1", entity: "Team", nullable: true }, skills: { kind: "m:n", entity: "Skill", owner: true } } },
].map((e) => new EntitySchema(e));
(async () => {
  const orm = await MikroORM.init({ clientUrl: process.env.URL, entities, extensions: [EntityGenerator], allowGlobalContext: true });
  await orm.schema.refreshDatabase(); await orm.schema.updateSchema(); await orm.entityGenerator.generate();
  const em = orm.em, attempt = async (f) => { try { await f(); } catch (e) { console.error(e.message.slice(-90)); } };
  const players = ["O'Neil", "Ann \\ Bo", "C; D"].map((name) => em.create("Player", { name, stats: { goals: 2 }, team: { name }, skills: [{ label: "pass" }] }));
  await em.flush(); players.forEach((p, n) => { p.score = n + 1; p.name += "!"; }); await em.flush();
  const filters = [{}, { id: [] }, { id: { $nin: [] } }, { name: { $ilike: "%o'n%" } }, { $or: [{ score: { $gt: 1 } }, { team: null }] },
    { $or: [{ name: "Ann" }, { id: { $in: [] } }] }, { $or: [{ name: "Ann" }, { id: { $nin: [] } }] }, { team: { name: { $re: "^A" } } }, { stats: { goals: { $gte: 1 } } },
    { skills: { $some: { label: "pass" } } }, { skills: { $none: {} } }, { $not: { score: [1, 2] } }, { name: { $fulltext: "ann" } }];
  for (const where of filters) for (const step of [
    () => em.fork().find("Player", where, { comments: "roster" }), () => em.count("Player", where),
    () => em.fork().findAndCount("Player", where, { populate: ["skills", "team"], limit: 2, offset: 1, orderBy: { team: { name: "desc" } } }),
    () => em.fork().findByCursor("Player", where, { first: 2, after: { score: 1, id: 1 }, orderBy: { score: "asc", id: "asc" } }),
    () => em.fork().transactional((e) => e.find("Player", where, { lockMode: LockMode.PESSIMISTIC_WRITE })), () => em.nativeUpdate("Player", where, { score: 3 }),
  ]) await attempt(step);
  await attempt(() => em.upsertMany("Team", [{ name: "Reds" }, { name: "Blues" }]));
  for (const where of filters) await attempt(() => em.nativeDelete("Player", where));
  await orm.schema.clearDatabase(); await orm.schema.dropSchema(); await orm.close();
})();
JS
