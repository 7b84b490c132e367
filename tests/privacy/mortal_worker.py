"""Runs the worker's sweeps in a process that sends itself SIGKILL at a chosen step.

A step is the moment before or after anything that lasts: a commit, a write outside a transaction,
or a program that works on the database's file. The sweeps are forked from a process of their own,
since a fork of the tests' would inherit SQLite's record of locks that it does not hold.
"""

import json
import logging
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlsplit

import django
from django.conf import settings
from django.db import connection


class MortalWorker:
    def __init__(self, process):
        self._process = process
        self.dies_at(None)

    def dies_at(self, step):
        """Steps count from 1, through as many sweeps as it takes. It dies only once."""
        self._fatal, self.steps, self.died = step, [], False

    def sweeps(self):
        left = self._fatal - len(self.steps) if self._fatal and not self.died else 0
        print(left, file=self._process.stdin, flush=True)
        while isinstance(told := json.loads(self._process.stdout.readline()), str):
            self.steps.append(told)
        assert told in (0, -signal.SIGKILL), "A sweep failed."
        self.died |= told != 0


@contextmanager
def mortal_worker():
    """On the tests' database, with a broker that loses every message."""
    name = connection.settings_dict["NAME"]
    url = f"sqlite:///{name}"
    if connection.vendor == "postgresql":
        url = urlsplit(os.environ["DATABASE_URL"])._replace(path=f"/{name}").geturl()
    environment = os.environ | {
        "DJANGO_SETTINGS_MODULE": "memoryadmin.settings",
        "MEMORYADMIN_HOME": str(settings.HOME),
        "DATABASE_URL": url,
        "CELERY_BROKER_URL": "memory://",
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-m", __name__], env=environment, **pipes) as process:
        yield MortalWorker(process)


def _tell(news):
    print(json.dumps(news), flush=True)


def _die_after(steps):
    def step(name):
        nonlocal steps
        _tell(name)
        steps -= 1
        if steps == 0:
            os.kill(os.getpid(), signal.SIGKILL)

    def between_steps(name, function):
        def call(*args, **options):
            step(f"before {name}")
            result = function(*args, **options)
            step(f"after {name}")
            return result

        return call

    def statement(execute, sql, *rest):
        only_reads = sql.startswith(("SELECT", "BEGIN", "PRAGMA busy_timeout"))
        if connection.in_atomic_block or only_reads:
            return execute(sql, *rest)
        return between_steps(sql[:40], execute)(sql, *rest)

    connection.commit = between_steps("a commit", connection.commit)
    connection.execute_wrappers.append(statement)
    subprocess.run = between_steps("a program", subprocess.run)


class _FailOnError(logging.Handler):
    """A sweep logs a job's fault and goes on, and the next sweep could hide it."""

    def emit(self, record):
        os._exit(1)


def _main():
    django.setup()
    from memoryadmin.celery import SWEEPS, app

    app.loader.import_default_modules()
    sweeps = [app.tasks[name] for name in SWEEPS]
    logging.getLogger().addHandler(_FailOnError(logging.ERROR))
    for line in sys.stdin:
        if not (child := os.fork()):
            _die_after(int(line))
            for sweep in sweeps:
                sweep()
            os._exit(0)
        _tell(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


if __name__ == "__main__":
    _main()
