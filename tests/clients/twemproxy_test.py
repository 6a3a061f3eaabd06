"""Three kvds behind twemproxy, with the configuration that docs/replication.md gives."""
import pathlib
import re
import unittest

from servers import HOST, ServerTest

MANUAL = pathlib.Path(__file__).parents[2] / "docs" / "replication.md"
KEYS = 3000


class TwemproxyTest(ServerTest):
    def setUp(self):
        self.shards = [self.start_server("--enable-debug-command", "yes") for _ in range(3)]
        port, folder = self.free_port(), pathlib.Path(self.make_folder())
        ports = iter([port, *(shard.port for shard in self.shards)])
        config = re.search(r"```yaml\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
        config = re.sub(r"[\d.]{7,}:\d+", lambda _: f"{HOST}:{next(ports)}", config)
        (folder / "nutcracker.yml").write_text(config)
        self.spawn("nutcracker", "-c", folder / "nutcracker.yml", "-o", folder / "log",
                   "--stats-addr", HOST, "--stats-port", self.free_port(), status=None)
        self.proxy = self.client_of(port)

    def fill(self):
        values = {b"key:%d" % i: b"%d." % i * 300 for i in range(KEYS)}
        replies = self.proxy.pipeline([("SET", *pair) for pair in values.items()])
        self.assertEqual(set(replies), {b"+OK"})
        for shard in self.shards:
            shard.call("DEBUG", "EVICT")
        return values

    def test_keys_spread_and_come_back_cold(self):
        values = self.fill()
        counts = [int(shard.call("DBSIZE")[1:]) for shard in self.shards]
        self.assertEqual(sum(counts), KEYS)
        self.assertGreater(min(counts), KEYS / 10)
        self.assertTrue(self.proxy.pipeline([("GET", key) for key in values]) == [*values.values()])
        self.assertTrue(self.proxy.call("MGET", *values) == [*values.values()])

    def test_the_cold_reads_of_a_pipeline_start_together(self):
        self.fill()
        shard = self.shards[0]
        keys = shard.call("KEYS", "*")[::10][:50]
        shard.pipeline([("DEBUG", "EVICT"), ("CONFIG", "RESETSTAT")])
        before_any_ran = shard.pipeline([("INFO", "storage"), *(("GET", key) for key in keys)])[0]
        self.assertIn(b"cache_misses:50\r", before_any_ran)

    def test_types_and_scripts_on_tagged_keys(self):
        script = "return redis.call('HGET', KEYS[1], 'f') .. redis.call('LPOP', KEYS[2])"
        self.assertEqual(self.proxy.pipeline([
            ("HSET", "{user}:hash", "f", "a"),
            ("RPUSH", "{user}:list", "b"),
            ("ZADD", "ranks", 1, "m"),
            ("EVAL", script, 2, "{user}:hash", "{user}:list"),
            ("DEL", "{user}:hash", "ranks", "absent"),
        ]), [b":1", b":1", b":1", b"ab", b":2"])


if __name__ == "__main__":
    unittest.main()
