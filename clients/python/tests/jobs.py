"""The Celery app of test_celery.py."""

import os
import signal
import time
from pathlib import Path

from celery import Celery
from support import PNG

from taskbell.blocking import Bell
from taskbell.celery import current_task, track

app = Celery(broker=os.environ["JOBS_BROKER"], backend=os.environ["JOBS_BROKER"])
app.conf.update(worker_prefetch_multiplier=1, worker_lost_wait=0.5)
track(Bell.join(os.environ["JOBS_STATE"]), app)


@app.task(autoretry_for=(Exception,), max_retries=2, default_retry_delay=0, bind=True)
def flaky(self, failures):
    if self.request.retries < failures:
        raise ConnectionError("the GPU is busy")
    current_task().attach(PNG, "out.png")
    current_task().set_result("rendered")
    return 42


@app.task(autoretry_for=(Exception,), default_retry_delay=0)
def endless():
    while True:
        current_task().progress(3, 10, "frames")
        time.sleep(0.01)


@app.task
def touch(path):
    Path(path).touch()


@app.task
def die():
    os.kill(os.getpid(), signal.SIGKILL)


@app.task(time_limit=1)
def overrun():
    time.sleep(60)


@app.task(bind=True)
def hand_over(self):
    return self.replace(flaky.s(0))


@app.task
def unstorable():
    return object()


@app.task
def large():
    current_task().attach(os.urandom(5 << 20), "large.bin")
