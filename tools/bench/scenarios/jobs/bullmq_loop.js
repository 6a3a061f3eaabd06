// Adds jobs to a BullMQ queue while a worker does them, and prints the seconds that this took.
// Arguments: the server's port, and the number of jobs.
/* global require, console, performance */
const { Queue, Worker } = require("bullmq");

const [port, jobs] = process.argv.slice(1).map(Number);
const connection = { host: "127.0.0.1", port };
const atOnce = 50;

async function main() {
  const waiting = new Set(Array(jobs).keys());
  const queue = new Queue("jobs", { connection, defaultJobOptions: { removeOnComplete: true } });
  const worker = new Worker("jobs", async (job) => job.data.n, { connection, concurrency: atOnce });
  const finished = new Promise((resolve, reject) => {
    worker.on("error", reject);
    worker.on("completed", (job, n) => {
      if (!waiting.delete(n)) reject(new Error(`job ${n} was done twice`));
      if (waiting.size === 0) resolve();
    });
  });
  await Promise.all([queue.waitUntilReady(), worker.waitUntilReady()]);

  const start = performance.now();
  let next = 0;
  const produce = async () => {
    while (next < jobs) await queue.add("job", { n: next++ });
  };
  await Promise.all([finished, ...Array.from({ length: atOnce }, produce)]);
  console.log((performance.now() - start) / 1000);
  await Promise.all([worker.close(), queue.close()]);
}

main();
