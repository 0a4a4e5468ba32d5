# Two job queues: their migrations, polling and maintenance.
node_packages pg-boss@10.1.5 graphile-worker@0.16.6
for_at_most 40 node - <<'JS'
const PgBoss = require("pg-boss"), worker = require("graphile-worker");
const pause = (ms) => new Promise((done) => setTimeout(done, ms));
const each = async (steps) => { for (const step of steps) try { await step(); } catch (e) { console.error(e.message); } };
(async () => {
  const connectionString = process.env.URL;
  const boss = new PgBoss({ connectionString, monitorStateIntervalSeconds: 1, maintenanceIntervalSeconds: 1 });
  await boss.start();
  await boss.createQueue("dead");
  await boss.createQueue("mail", { deadLetter: "dead", retryLimit: 1 });
  const id = await boss.send("mail", { to: "O'Neil" });
  await each([
    () => boss.sendThrottled("mail", {}, {}, 5), () => boss.insert([{ name: "mail" }]),
    () => boss.fetch("mail", { includeMetadata: true }), () => boss.fetch("mail", { priority: false }),
    ...["fail", "cancel", "resume", "complete", "getJobById", "deleteJob"].map((m) => () => boss[m]("mail", id)),
    () => boss.schedule("mail", "* * * * *"), () => boss.subscribe("signup", "mail"), () => boss.publish("signup"),
    () => boss.unsubscribe("signup", "mail"), () => pause(2500),
    ...["getSchedules", "getQueues", "maintain"].map((m) => () => boss[m]()),
    ...["getQueue", "getQueueSize", "updateQueue", "unschedule", "purgeQueue", "deleteQueue"].map((m) => () => boss[m]("mail")),
    () => boss.stop({ graceful: false }),
  ]);
  const runner = await worker.run({ connectionString, crontab: "* * * * * ok ?fill=5m", taskList: { ok() {}, bad() { throw Error("retry"); } } });
  const utils = await worker.makeWorkerUtils({ connectionString });
  const job = await utils.addJob("later", {}, { jobKey: "k", queueName: "q" });
  await each([
    () => runner.addJob("ok"), () => runner.addJob("bad"), () => pause(1500),
    () => utils.rescheduleJobs([job.id], { priority: 1 }), () => utils.permanentlyFailJobs([job.id]),
    () => utils.completeJobs([job.id]), () => utils.forceUnlockWorkers(["w"]),
    () => utils.cleanup({ tasks: ["GC_JOB_QUEUES", "GC_TASK_IDENTIFIERS", "DELETE_PERMAFAILED_JOBS"] }), () => runner.stop(),
  ]);
  process.exit();
})();
JS
