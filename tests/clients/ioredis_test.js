// ioredis: pipelines, scripts, streams of keys, MONITOR, and coming back after a lost connection.
import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import Redis from "ioredis";

async function connect(t, options) {
  const client = new Redis({ host: "127.0.0.1", port: Number(process.env.KVD_PORT), ...options });
  t.after(() => client.disconnect());
  await client.flushall();
  return client;
}

test("a pipeline reports each command's own outcome", async (t) => {
  const client = await connect(t);
  const bytes = Buffer.from(Array.from({ length: 100000 }, (_, i) => i % 256));
  const [set, incr, get] = await client.pipeline().set("a", bytes).incr("a").getBuffer("a").exec();
  assert.deepEqual(set, [null, "OK"]);
  assert.match(incr[0].message, /not an integer/);
  assert.deepEqual(get, [null, bytes]);
});

test("automatic pipelining and scanStream", async (t) => {
  const client = await connect(t, { enableAutoPipelining: true, db: 3 });
  const keys = Array.from({ length: 1000 }, (_, i) => `key:${i}`);
  await Promise.all(keys.map((key) => client.set(key, 1)));
  assert.deepEqual(new Set((await client.scanStream().toArray()).flat()), new Set(keys));
});

test("a defined command outlives SCRIPT FLUSH", async (t) => {
  const client = await connect(t);
  const lua = "return redis.call('INCRBY', KEYS[1], cjson.decode(ARGV[1]).by)";
  client.defineCommand("bump", { numberOfKeys: 1, lua });
  assert.equal(await client.bump("n", '{"by":2}'), 2);
  await client.script("FLUSH");
  assert.equal(await client.bump("n", '{"by":3}'), 5);
});

test("MONITOR", async (t) => {
  const client = await connect(t);
  const monitor = await client.monitor();
  t.after(() => monitor.disconnect());
  const [[, words]] = await Promise.all([once(monitor, "monitor"), client.set("a", 'b "c"')]);
  assert.deepEqual(words, ["set", "a", 'b "c"']);
});

test("a killed subscriber subscribes again", async (t) => {
  const [client, listener] = [await connect(t), await connect(t)];
  await listener.subscribe("news");
  const [, killed] = await Promise.all([
    once(listener, "ready"),
    client.client("KILL", "TYPE", "pubsub"),
  ]);
  assert.equal(killed, 1);
  await listener.ping();
  const [heard] = await Promise.all([once(listener, "message"), client.publish("news", "hello")]);
  assert.deepEqual(heard, ["news", "hello"]);
});
