"""Settings come from the environment; docs/configuration.md lists the variables."""

import os
from pathlib import Path
from urllib.parse import urlsplit

import django_stubs_ext
import platformdirs

from memoryadmin.core.environment import (
    allowed_networks,
    email_server,
    identity_provider,
    is_on,
    variable,
)
from memoryadmin.core.home import prepare_home, stored_secret
from memoryadmin.database.config import database_config

django_stubs_ext.monkeypatch()  # lets annotations subscript Django's generic classes

# Our matrices are small, and NumPy's pool of threads would only cost memory and hinder forks.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

PACKAGE = Path(__file__).resolve().parent
ASSETS = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent
HOME = prepare_home(os.environ.get("MEMORYADMIN_HOME") or platformdirs.user_data_dir("memoryadmin"))

SECRET_KEY = os.environ.get("MEMORYADMIN_SECRET_KEY") or stored_secret(HOME)
SECRET_KEY_FALLBACKS = os.environ.get("MEMORYADMIN_OLD_SECRET_KEYS", "").split()
JOURNAL = Path(os.environ.get("MEMORYADMIN_JOURNAL") or HOME / "journal").expanduser()

PUBLIC_URL = os.environ.get("MEMORYADMIN_PUBLIC_URL", "").rstrip("/")
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
if PUBLIC_URL:
    ALLOWED_HOSTS.append(urlsplit(PUBLIC_URL).hostname or "")
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
ALLOWED_HOSTS += os.environ.get("MEMORYADMIN_INTERNAL_HOSTS", "").replace(",", " ").split()
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = PUBLIC_URL.startswith("https://")
if SECURE_SSL_REDIRECT:
    SECURE_SSL_HOST = urlsplit(PUBLIC_URL).netloc
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
# Programs inside the network reach these without the proxy. None of them takes a cookie.
SECURE_REDIRECT_EXEMPT = [r"^(healthz|metrics)$", r"^(api/)?v1/"]
TRUSTED_PROXIES = allowed_networks(
    os.environ.get("MEMORYADMIN_TRUSTED_PROXIES", ""), "MEMORYADMIN_TRUSTED_PROXIES"
)

ALLOWED_NETWORKS = allowed_networks(os.environ.get("MEMORYADMIN_ALLOWED_NETWORKS", ""))
ALLOWED_PATHS = [
    Path(path).expanduser().resolve()
    for path in os.environ.get("MEMORYADMIN_ALLOWED_PATHS", "").split(os.pathsep)
    if path
]
EMAIL_SERVER = email_server(os.environ.get("MEMORYADMIN_EMAIL_URL", ""))
DEFAULT_FROM_EMAIL = os.environ.get("MEMORYADMIN_EMAIL_FROM") or "memoryadmin@localhost"

# OTLP advises 64 MiB. It holds for a body both as sent and once unzipped.
MAX_OTLP_BYTES = 64 * 2**20
DATA_UPLOAD_MAX_MEMORY_SIZE = 4 * 2**20
DATA_UPLOAD_MAX_NUMBER_FIELDS = 5000  # a policy of 100 rules
# Uploads stay in memory: in a temporary file they would lie on our disk unmasked.
FILE_UPLOAD_HANDLERS = ["django.core.files.uploadhandler.MemoryFileUploadHandler"]
FILE_UPLOAD_MAX_MEMORY_SIZE = MAX_OTLP_BYTES

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "drf_spectacular",
    "template_partials",
    "memoryadmin.database",
    "memoryadmin.audit",
    "memoryadmin.accounts",
    "memoryadmin.jobs",
    "memoryadmin.notifications",
    "memoryadmin.ledger",
    "memoryadmin.stores.commands",
    "memoryadmin.traces",
    "memoryadmin.provenance",
    "memoryadmin.review",
    "memoryadmin.decisions",
    "memoryadmin.findings",
    "memoryadmin.repairs",
    "memoryadmin.outcomes",
    "memoryadmin.costs",
    "memoryadmin.replays",
    "memoryadmin.suites",
    "memoryadmin.retention",
    "memoryadmin.privacy",
    "memoryadmin.stores.connections",
    "memoryadmin.pipeline",
    "memoryadmin.operations.monitoring",
    "memoryadmin.dashboard",
    "memoryadmin.operations.server",
]

MIDDLEWARE = [
    "memoryadmin.operations.monitoring.middleware.RequestMetrics",
    "memoryadmin.core.proxies.behind_proxy",
    "django.middleware.security.SecurityMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "memoryadmin.core.middleware.content_security_policy",
    "memoryadmin.core.middleware.refuse_nul_in_url",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "memoryadmin.dashboard.view_audit.audit_viewing",
]
ROOT_URLCONF = "memoryadmin.urls"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "OPTIONS": {
            "builtins": [
                "django.contrib.humanize.templatetags.humanize",
                "template_partials.templatetags.partials",
                "memoryadmin.dashboard.tags",
            ],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "memoryadmin.dashboard.navigation.navigation",
            ],
        },
    }
]

STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS / "static"]
WHITENOISE_USE_FINDERS = True  # served from the package, so there is no collectstatic step

DATABASES = {"default": database_config(os.environ.get("DATABASE_URL"), HOME)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"

# The portal speaks each language that has a catalogue in the data directory.
LANGUAGE_CODE, LOCALE_PATHS = "en", [HOME / "locale"]
_TRANSLATED = sorted(path.parts[-3] for path in HOME.glob("locale/*/LC_MESSAGES/django.mo"))
LANGUAGES = [(name.lower().replace("_", "-"), name) for name in ("en", *_TRANSLATED)]

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = [
    "memoryadmin.accounts.backends.PasswordBackend",
    "memoryadmin.accounts.backends.CompanyBackend",
]
OIDC = identity_provider(os.environ)
REQUIRE_TWO_FACTOR = is_on(os.environ, "MEMORYADMIN_REQUIRE_TWO_FACTOR")
AUTH_PASSWORD_VALIDATORS = [
    {
        "NAME": "django.contrib.auth.password_validation.MinimumLengthValidator",
        "OPTIONS": {"min_length": 10},
    },
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "sign-in"
LOGIN_REDIRECT_URL = "home"
# Browsers share cookies among the ports of one host, and so with every other local Django site.
SESSION_COOKIE_NAME = "memoryadmin_session"
CSRF_COOKIE_NAME = "memoryadmin_csrf"

REST_FRAMEWORK = {
    # These defaults admit nobody. Routes get their access rules from `ProjectAPIView`.
    "DEFAULT_AUTHENTICATION_CLASSES": [],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_PARSER_CLASSES": ["memoryadmin.core.api.BoundedJSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_FILTER_BACKENDS": ["django_filters.rest_framework.DjangoFilterBackend"],
    "DEFAULT_PAGINATION_CLASS": "memoryadmin.core.api.Pages",
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "DEFAULT_THROTTLE_CLASSES": ["memoryadmin.core.rate_limit.KeyRate"],
    "EXCEPTION_HANDLER": "memoryadmin.core.api_errors.explain",
    "UNAUTHENTICATED_USER": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "memoryadmin",
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "POSTPROCESSING_HOOKS": [],  # keeps enums inline: many models have a `state`
}

BROKER_URL = os.environ.get("CELERY_BROKER_URL", "")
SWEEP_SECONDS = 5
STORE_TIMEOUT = int(variable("MEMORYADMIN_STORE_TIMEOUT", "300", like="[1-9][0-9]{0,4}"))

# Only for what one process may know alone: a key's rate, and who has just seen what.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.locmem.LocMemCache",
        "OPTIONS": {"MAX_ENTRIES": 10_000},
    }
}
REQUESTS_A_MINUTE = int(variable("MEMORYADMIN_REQUESTS_A_MINUTE", "6000", like="[1-9][0-9]*"))

METRICS_TOKEN = os.environ.get("MEMORYADMIN_METRICS_TOKEN", "")
TRACES_ENDPOINT = variable("MEMORYADMIN_TRACES_ENDPOINT", "", like="https?://.+")
TRACES_HEADERS = os.environ.get("MEMORYADMIN_TRACES_HEADERS", "")
LOG_FORMAT = variable("MEMORYADMIN_LOG_FORMAT", "plain", like="plain|json")
LOG_LEVEL = variable("MEMORYADMIN_LOG_LEVEL", "warning", like="info|warning|error").upper()
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"class": "memoryadmin.core.logs.Plain"},
        "json": {"class": "memoryadmin.core.logs.Json"},
    },
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": LOG_FORMAT}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {"django": {"handlers": [], "level": "ERROR"}, "memoryadmin": {"level": LOG_LEVEL}},
}
