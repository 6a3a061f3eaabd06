// BullMQ, which does nearly all its work in Lua scripts, and reports it through a stream.
import assert from "node:assert/strict";
import { test } from "node:test";
import { FlowProducer, Queue, QueueEvents, Worker } from "bullmq";

const connection = { host: "127.0.0.1", port: Number(process.env.KVD_PORT) };

// A queue named after the test. Its worker starts with the first call of `finish`.
async function open(t, work) {
  const queue = new Queue(t.name, { connection });
  const events = new QueueEvents(t.name, { connection, lastEventId: "0" });
  const worker = new Worker(t.name, work, { connection, autorun: false });
  t.after(() => Promise.all([worker.close(), events.close(), queue.close()]));
  await Promise.all([queue, events, worker].map((each) => each.waitUntilReady()));
  const finish = (job) => {
    if (!worker.isRunning()) worker.run();
    return job.waitUntilFinished(events, 20000);
  };
  return { queue, finish };
}

test("priorities", async (t) => {
  const order = [];
  const { queue, finish } = await open(t, async (job) => order.push(job.data.priority));
  const jobs = await queue.addBulk(
    [3, 1, 5, 2, 4].map((priority) => ({ name: "job", data: { priority }, opts: { priority } })),
  );
  await Promise.all(jobs.map(finish));
  assert.deepEqual(order, [1, 2, 3, 4, 5]);
  assert.equal(await queue.getCompletedCount(), 5);
});

test("delays", async (t) => {
  const { queue, finish } = await open(t, async (job) => Date.now() - job.timestamp);
  const job = await queue.add("later", {}, { delay: 300 });
  assert.equal(await job.getState(), "delayed");
  assert.ok((await finish(job)) >= 300);
});

test("retries", async (t) => {
  const { queue, finish } = await open(t, async (job) => {
    if (job.attemptsMade < job.data.failures) throw new Error("not yet");
    return job.attemptsMade;
  });
  const options = { attempts: 3, backoff: { type: "exponential", delay: 20 } };
  assert.equal(await finish(await queue.add("recovers", { failures: 2 }, options)), 2);
  await assert.rejects(finish(await queue.add("fails", { failures: 3 }, options)), /not yet/);
  assert.deepEqual(await queue.getJobCounts("completed", "failed"), { completed: 1, failed: 1 });
});

test("flows", async (t) => {
  const { finish } = await open(t, async (job) =>
    Object.values(await job.getChildrenValues()).reduce((a, b) => a + b, job.data.n),
  );
  const flows = new FlowProducer({ connection });
  t.after(() => flows.close());
  const node = (n, ...children) => ({ name: "sum", queueName: t.name, data: { n }, children });
  const { job } = await flows.add(node(1, node(20, node(300), node(4000)), node(50000)));
  assert.equal(await job.getState(), "waiting-children");
  assert.equal(await finish(job), 54321);
});
