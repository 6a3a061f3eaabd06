"""A Celery worker process, with the server as both its broker and its store of results."""
import os
import subprocess
import sys
import unittest

from celery import Celery, chain, chord

PATIENCE = 25

# Celery lets these variables override any other configuration.
URL = f"redis://127.0.0.1:{os.environ['KVD_PORT']}"
for role in "BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL":
    os.environ[f"CELERY_{role}"] = f"{URL}/0"
os.environ["CELERY_RESULT_BACKEND"] = f"{URL}/1"
app = Celery("work")


@app.task(name="add")
def add(a, b):
    return a + b


@app.task(name="total")
def total(numbers):
    return sum(numbers)


@app.task(name="flaky", bind=True, max_retries=2)
def flaky(task, failures):
    if task.request.retries < failures:
        raise task.retry(exc=ValueError("not yet"), countdown=0.05)
    return task.request.retries


def setUpModule():
    worker = subprocess.Popen([sys.executable, __file__, "worker", "--pool=solo",
                               "--without-mingle", "--loglevel=critical"])
    unittest.addModuleCleanup(worker.wait, PATIENCE)
    unittest.addModuleCleanup(worker.kill)


class Tasks(unittest.TestCase):
    def test_chain(self):
        self.assertEqual(chain(add.s(1, 2), add.s(3), add.s(4))().get(PATIENCE), 10)

    def test_chord(self):
        result = chord(add.s(i, i) for i in range(50))(total.s())
        self.assertEqual(result.get(PATIENCE), 2450)

    def test_retries(self):
        succeeds, fails = flaky.delay(2), flaky.delay(3)
        self.assertEqual(succeeds.get(PATIENCE), 2)
        self.assertRaisesRegex(ValueError, "not yet", fails.get, PATIENCE)

    def test_remote_control(self):
        self.assertEqual(add.delay(1, 1).get(PATIENCE), 2)
        [answer] = app.control.ping(timeout=PATIENCE, limit=1)
        self.assertEqual(list(answer.values()), [{"ok": "pong"}])


if __name__ == "__main__":
    if sys.argv[1:2] == ["worker"]:
        app.worker_main(sys.argv[1:])
    else:
        unittest.main()
