"""Redis Sentinel fails a kvd primary over, as tools/try-sentinel sets them up, under redis-py."""
import os
import pathlib
import signal
import subprocess
import threading
import unittest

import redis
from servers import HOST, KVD, ServerTest, until

SCRIPT = pathlib.Path(__file__).parents[2] / "tools" / "try-sentinel"


class Writer(threading.Thread):
    """Writes to whichever server the Sentinels name, and notes what both replicas confirm."""

    def __init__(self, sentinel_ports):
        super().__init__()
        sentinels = redis.Sentinel([(HOST, port) for port in sentinel_ports], socket_timeout=5)
        self.primary = sentinels.master_for("kvd", socket_timeout=5)
        self.written = 0
        self.confirmed = []
        self.stopping = threading.Event()

    def run(self):
        number = 0
        while not self.stopping.is_set():
            number += 1
            try:
                pipeline = self.primary.pipeline(transaction=False)
                _, replicas = pipeline.set(f"key:{number}", number).wait(2, 50).execute()
            except redis.RedisError:
                self.stopping.wait(0.05)
                continue
            self.written += 1
            if replicas >= 2:
                self.confirmed.append(number)

    def finish(self):
        self.stopping.set()
        self.join()


class SentinelTest(ServerTest):
    def start_all(self):
        ports = [self.free_port() for _ in range(6)]
        script = self.spawn(SCRIPT, *ports, stdout=subprocess.PIPE)
        self.addCleanup(script.stdout.close)
        self.assertIn(b"Ready.\n", script.stdout)
        for port in ports[3:]:
            # Only so that the test is short.
            self.client_of(port).call("SENTINEL", "DEBUG", "info-period", 200,
                                      "publish-period", 200, "tilt-period", 200)
        for port in ports[3:]:
            sentinel = redis.Redis(HOST, port)
            until(lambda: len(sentinel.sentinel_sentinels("kvd")) == 2
                  and len(sentinel.sentinel_slaves("kvd")) == 2, "a Sentinel knows the others")
        return ports[:3], ports[3:]

    def test_the_primary_is_killed_under_load_and_rejoins(self):
        ports, sentinel_ports = self.start_all()
        writer = Writer(sentinel_ports)
        writer.start()
        self.addCleanup(writer.finish)
        until(lambda: len(writer.confirmed) > 500, "writes are confirmed")

        old = redis.Redis(HOST, ports[0]).info()
        os.kill(old["process_id"], signal.SIGKILL)
        written = writer.written
        until(lambda: writer.written > written + 5, "the client carries on")

        self.spawn(KVD, old["config_file"], "--shutdown-timeout", 0, stdout=subprocess.DEVNULL)
        self.client_of(ports[0]).close()
        confirmed = len(writer.confirmed)
        until(lambda: len(writer.confirmed) > confirmed + 100, "the old primary rejoins")
        writer.finish()

        keys = [f"key:{number}" for number in writer.confirmed]
        values = [b"%d" % number for number in writer.confirmed]
        for port in ports:
            self.assertTrue(redis.Redis(HOST, port).mget(keys) == values, port)
        self.assertIn("replicaof", pathlib.Path(old["config_file"]).read_text())


if __name__ == "__main__":
    unittest.main()
