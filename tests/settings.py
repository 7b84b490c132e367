import atexit
import os
import shutil
import tempfile

os.environ["MEMORYADMIN_HOME"] = tempfile.mkdtemp(prefix="memoryadmin-tests-")
atexit.register(shutil.rmtree, os.environ["MEMORYADMIN_HOME"], ignore_errors=True)
os.environ |= {"LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false", "no_proxy": "*"}

from memoryadmin.settings import *  # noqa: E402, F403
from memoryadmin.settings import DATABASES, HOME  # noqa: E402

# In this process, tests run the tasks themselves. Servers that tests start have a real worker.
BROKER_URL = "memory://"
WHITENOISE_AUTOREFRESH = True  # or each test client would first list every static file
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    DATABASES["default"]["TEST"] = {"NAME": HOME / "test.sqlite3"}
    # No test in this process cuts the power.
    _options = DATABASES["default"]["OPTIONS"]
    DATABASES["default"]["OPTIONS"] = _options | {
        "init_command": _options["init_command"] + "; PRAGMA synchronous=OFF"
    }
