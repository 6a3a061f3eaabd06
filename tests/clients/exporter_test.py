"""The Prometheus Redis exporter must scrape without an error, and report what was done."""
import http.client
import os
import socket
import subprocess
import time
import unittest

HOST = "127.0.0.1"
PORT = os.environ["KVD_PORT"]

WORK = b"""
SET visits 42
SET session x EX 1000
GET visits
GET absent
RPUSH queue a b c
INCR queue
XADD events * n 1
XGROUP CREATE events workers 0
XREADGROUP GROUP workers one STREAMS events >
CONFIG SET maxclients 500
"""

EXPECTED = {
    'redis_up': 1,
    'redis_exporter_last_scrape_error{err=""}': 0,
    'redis_db_keys{db="db0"}': 4,
    'redis_db_keys_expiring{db="db0"}': 1,
    'redis_commands_total{cmd="set"}': 2,
    'redis_commands_failed_calls_total{cmd="incr"}': 1,
    'redis_errors_total{err="WRONGTYPE"}': 1,
    'redis_keyspace_misses_total': 1,
    'redis_blocked_clients': 0,
    'redis_connected_slaves': 0,
    'redis_loading_dump_file': 0,
    'redis_config_maxclients': 500,
    'redis_key_value{db="db0",key="visits"}': 42,
    'redis_key_size{db="db0",key="queue"}': 3,
    'redis_stream_group_messages_pending{db="db0",group="workers",stream="events"}': 1,
}

POSITIVE = [
    "redis_connected_clients", "redis_memory_used_bytes", "redis_memory_used_rss_bytes",
    "redis_commands_processed_total", "redis_net_input_bytes_total", "redis_start_time_seconds",
]


def scrape(port):
    deadline = time.monotonic() + 20
    while True:
        connection = http.client.HTTPConnection(HOST, port, timeout=20)
        try:
            connection.request("GET", "/metrics")
            lines = connection.getresponse().read().decode().splitlines()
            samples = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
            return {name: float(value) for name, value in samples}
        except ConnectionRefusedError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.02)
        finally:
            connection.close()


class Exporter(unittest.TestCase):
    def test_metrics(self):
        subprocess.run(["redis-cli", "-h", HOST, "-p", PORT], input=WORK, check=True,
                       stdout=subprocess.DEVNULL)
        # The bound socket keeps the kernel from giving the exporter's port to another.
        with socket.socket() as holder:
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            holder.bind((HOST, 0))
            port = holder.getsockname()[1]
            exporter = subprocess.Popen(
                ["prometheus-redis-exporter", f"-redis.addr=redis://{HOST}:{PORT}",
                 f"-web.listen-address={HOST}:{port}", "-check-keys=visits,que*",
                 "-check-streams=events", "-export-client-list"], stderr=subprocess.PIPE, text=True)
            try:
                metrics = scrape(port)
            finally:
                exporter.terminate()
                log = exporter.communicate()[1]

        self.assertNotIn("level=error", log)
        self.maxDiff = None
        self.assertEqual({name: metrics.get(name) for name in EXPECTED}, EXPECTED)
        self.assertEqual([name for name in POSITIVE if metrics.get(name, 0) <= 0], [])
        for family in "redis_connected_clients_details", "redis_latency_percentiles_usec":
            self.assertTrue(any(name.startswith(family) for name in metrics), family)


if __name__ == "__main__":
    unittest.main()
