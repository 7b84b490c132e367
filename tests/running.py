"""Runs `memoryadmin serve` as its user would, on the database and broker of the environment."""

import atexit
import hashlib
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import quote, urlsplit

import httpx
import psycopg
from filelock import FileLock

CHECKOUT = Path(__file__).parents[1]
MIGRATE = """
import django
django.setup()
from memoryadmin.operations.server.schema import migrate
migrate()
django.db.connection.close()
"""


def eventually(check, seconds=60):
    """The first true value of `check`. The limit is generous: it ends a hang, and times nothing."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.1)
    return value


def on_postgresql(statement):
    with psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as connection:
        connection.execute(statement)


def url_of(database):
    return urlsplit(os.environ["DATABASE_URL"])._replace(path=f"/{database}").geturl()


def migrate(url):
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {"MEMORYADMIN_HOME": home, "DATABASE_URL": url}
        environment["DJANGO_SETTINGS_MODULE"] = "memoryadmin.settings"
        subprocess.run([sys.executable, "-c", MIGRATE], env=environment, cwd=CHECKOUT, check=True)


def schema_digest():
    """Of the files that decide what an empty database is like."""
    names = "migrations/*.py", "models.py", "database/*.py", "schema.py"
    sources = sorted(path for name in names for path in (CHECKOUT / "memoryadmin").rglob(name))
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:32]


@cache
def migrated_file():
    """An empty SQLite database, which every test process shares until the schema changes."""
    (folder := CHECKOUT / ".pytest_cache" / "migrated").mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (template := folder / f"{schema_digest()}.sqlite3").exists():
            for stale in folder.glob("*.sqlite3*"):
                stale.unlink()
            migrate(f"sqlite:///{quote(str(folder))}/unfinished.sqlite3")
            (folder / "unfinished.sqlite3").rename(template)
        # A copy of our own, since a later run may find this one stale.
        own = tempfile.mkdtemp(prefix="memoryadmin-template-")
        atexit.register(shutil.rmtree, own, ignore_errors=True)
        return Path(shutil.copy(template, Path(own, "memoryadmin.sqlite3")))


@cache
def migrated_database():
    """An empty one to copy, since migrating takes seconds. A file's path, or PostgreSQL's name."""
    if "DATABASE_URL" not in os.environ:
        return migrated_file()
    name = f"template_{schema_digest()}"
    with psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as admin:
        admin.execute("SELECT pg_advisory_lock(0)")
        if not admin.execute("SELECT FROM pg_database WHERE datname = %s", [name]).rowcount:
            admin.execute("DROP DATABASE IF EXISTS template_unfinished")
            admin.execute("CREATE DATABASE template_unfinished")
            migrate(url_of("template_unfinished"))
            admin.execute(f"ALTER DATABASE template_unfinished RENAME TO {name}")
    return name


class RunningServer:
    """With `migrated`, it starts on an empty database that has its tables already."""

    def __init__(self, home, program=(sys.executable, "-m", "memoryadmin"), *, migrated=False):
        home.mkdir(parents=True)
        self.home, self.program, self.process = home, list(program), None
        self.log = home.parent / f"{home.name}.log"
        self.environment = os.environ | {"MEMORYADMIN_HOME": str(home)}
        self.environment["MEMORYADMIN_PAIR_MODEL"] = "off"  # it takes seconds to load
        self._template = migrated_database() if migrated else None
        self._database = f"memoryadmin_{uuid.uuid4().hex}"

    def __enter__(self):
        if "DATABASE_URL" in os.environ:
            on_postgresql(
                f"CREATE DATABASE {self._database} TEMPLATE {self._template or 'DEFAULT'}"
            )
            self.environment["DATABASE_URL"] = url_of(self._database)
        elif self._template:
            shutil.copy(self._template, self.home)
        if url := os.environ.get("CELERY_BROKER_URL"):
            # A Redis database for each test process, so that servers do not take each other's jobs.
            number = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 16
            self.environment["CELERY_BROKER_URL"] = (
                urlsplit(url)._replace(path=f"/{number}").geturl()
            )
        return self

    def __exit__(self, *_):
        if self.process and self.process.poll() is None:
            self.stop()
        if "DATABASE_URL" in os.environ:
            on_postgresql(f"DROP DATABASE {self._database} WITH (FORCE)")

    def run(self, *arguments):
        command = [*self.program, *arguments]
        return subprocess.run(
            command,
            env=self.environment,
            cwd=self.home,
            capture_output=True,
            text=True,
            timeout=120,
        )

    def start(self, *arguments, port=0, command="serve", patience=180):
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*self.program, command, "--port", str(port), "--grpc-port", "0", *arguments],
                env=self.environment,
                cwd=self.home,
                stdout=log,
                stderr=log,
            )
        last_words = "Ctrl-C" if command == "serve" else "ready at"
        eventually(lambda: last_words in self.output or self.process.poll() is not None, patience)
        assert self.process.poll() is None, self.output
        self.url = re.search(r"ready at (\S+)", self.output)[1]
        self.port = urlsplit(self.url).port
        if command == "serve":
            self.grpc_url = re.search(r"gRPC is at (\S+),", self.output)[1]
            self.sign_in_link = re.search(r"\S+/sign-in/\S+", self.output)[0]
            self.printed = dict(re.findall(r"export (\w+)=(\S+)", self.output))
        return self

    @property
    def output(self):
        return self.log.read_text()

    def key(self, role, project="Default"):
        return self.run("key", "--project", project, "--role", role).stdout.strip()

    def client(self, key):
        return httpx.Client(
            base_url=self.url, headers={"Authorization": f"Bearer {key}"}, timeout=60
        )

    def descendants(self):
        listing = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid="], text=True)
        pairs = [tuple(map(int, line.split())) for line in listing.splitlines()]
        family = [self.process.pid]
        for parent in family:
            family += [pid for pid, its_parent in pairs if its_parent == parent]
        return family[1:]

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(60)

    def kill(self):
        """`kill -9` of the server and everything that it started."""
        for pid in [self.process.pid, *self.descendants()]:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.process.wait(60)
