"""Servers on loopback for tests in Python, and a small client. All end with the test."""
import os
import shutil
import socket
import subprocess
import tempfile
import time
import unittest

HOST = "127.0.0.1"
PATIENCE = 60
KVD = os.path.abspath(os.environ["KVD_SERVER"])
REDIS = (os.environ.get("KVD_REDIS_SERVER") or shutil.which("redis-server")
         or shutil.which("redis-check-rdb"))


def encode(*words):
    words = [word if isinstance(word, bytes) else str(word).encode() for word in words]
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in words)


def until(condition, what):
    """Waits for `condition()` to be true, and returns its value."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"it never came true that {what}"
        time.sleep(0.01)
    return result


class Client:
    def __init__(self, stream):
        self.stream = stream
        self.replies = stream.makefile("rb")

    def reply(self):
        """A bulk string's bytes, an array's list, or any other reply's first line."""
        line = self.replies.readline()[:-2]
        if line.startswith(b"$") and line != b"$-1":
            return self.replies.read(int(line[1:]) + 2)[:-2]
        if line.startswith(b"*"):
            return [self.reply() for _ in range(int(line[1:]))]
        return line

    def call(self, *words):
        self.stream.sendall(encode(*words))
        return self.reply()

    def pipeline(self, commands):
        self.stream.sendall(b"".join(encode(*command) for command in commands))
        return [self.reply() for _ in commands]

    def info(self, field):
        lines = self.call("INFO").decode().splitlines()
        return dict(line.split(":", 1) for line in lines if ":" in line).get(field)

    def await_info(self, field, value):
        until(lambda: self.info(field) == value, f"{field} is {value}")

    def close(self):
        self.replies.close()
        self.stream.close()


class ServerTest(unittest.TestCase):
    def free_port(self):
        """The socket stays bound, which keeps the kernel from giving the port to another."""
        holder = socket.socket()
        self.addCleanup(holder.close)
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((HOST, 0))
        return holder.getsockname()[1]

    def make_folder(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        return folder.name

    def spawn(self, *argv, status=0, **options):
        """In the end it gets SIGTERM, and must exit with `status` unless that is None."""
        process = subprocess.Popen([str(word) for word in argv], **options)
        self.addCleanup(self.stop, process, status)
        return process

    def stop(self, process, status=0):
        process.terminate()
        try:
            self.assertIn(status, (process.wait(PATIENCE), None))
        finally:
            process.kill()

    def client_of(self, port):
        """Connects once something listens there."""
        def dial():
            try:
                return socket.create_connection((HOST, port), PATIENCE)
            except ConnectionRefusedError:
                return None

        client = Client(until(dial, f"port {port} listens"))
        self.addCleanup(client.close)
        return client

    def start_server(self, *flags, program=KVD, **options):
        """Returns a client, which also has the server's `port` and `folder`."""
        port, folder = self.free_port(), self.make_folder()
        with open(f"{folder}/log", "wb") as log:
            self.spawn("redis-server" if program != KVD else KVD, "--bind", HOST, "--port", port,
                       "--dir", folder, "--save", "", *flags, executable=program, stdout=log,
                       stderr=log, **options)
        client = self.client_of(port)
        client.port, client.folder = port, folder
        return client
