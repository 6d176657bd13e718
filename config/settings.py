"""Every setting comes from the environment: see docs/configuration.md."""

import warnings
from datetime import timedelta
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlsplit

import environ
from corsheaders.defaults import default_headers
from django.conf import global_settings

from config import environment as env

env.load_env_file()

PACKAGE = Path(__file__).resolve().parent
# A wheel carries templates and static files inside this package; a checkout has them beside it.
ASSETS = PACKAGE / "assets" if (PACKAGE / "assets").is_dir() else PACKAGE.parent

RAWI_DATA_DIR = env.data_folder()
RAWI_URL = env.origin("RAWI_URL")
RAWI_SITE_NAME = env.text("RAWI_SITE_NAME")
RAWI_PROVIDERS = env.providers()
RAWI_EMBEDDING_MODEL = env.text("RAWI_EMBEDDING_MODEL")
RAWI_SEARXNG_URL = env.url("RAWI_SEARXNG_URL")
BRAVE_API_KEY = env.key("BRAVE_API_KEY")
TAVILY_API_KEY = env.key("TAVILY_API_KEY")
RAWI_PRIVATE_HOSTS = env.hosts("RAWI_PRIVATE_HOSTS")
RAWI_TITLES = env.switch("RAWI_TITLES", default=True)
RAWI_PUBLIC_SHARES = env.switch("RAWI_PUBLIC_SHARES", default=False)
RAWI_SIGNUP = env.choice("RAWI_SIGNUP", "approval", "open", "closed")
RAWI_MESSAGES_PER_MINUTE = env.number("RAWI_MESSAGES_PER_MINUTE", 60)
RAWI_REPLIES_PER_USER = env.number("RAWI_REPLIES_PER_USER", 8)
RAWI_REPLIES_PER_PROCESS = env.number("RAWI_REPLIES_PER_PROCESS", 1500)
RAWI_DAILY_TOKEN_LIMIT = env.optional_number("RAWI_DAILY_TOKEN_LIMIT", int)
RAWI_MONTHLY_COST_LIMIT = env.optional_number("RAWI_MONTHLY_COST_LIMIT", float)
RAWI_PROVIDER_TIMEOUT = env.number("RAWI_PROVIDER_TIMEOUT", 180.0)
RAWI_SHUTDOWN_GRACE = env.number("RAWI_SHUTDOWN_GRACE", 20.0)
RAWI_MCP_CONFIG = env.text("RAWI_MCP_CONFIG")
RAWI_TOOL_MODULES = env.items("RAWI_TOOL_MODULES")
RAWI_TOOL_TIMEOUT = env.number("RAWI_TOOL_TIMEOUT", 60.0)
RAWI_TOOL_RESULT_LIMIT = env.number("RAWI_TOOL_RESULT_LIMIT", 20_000)
RAWI_TRUSTED_PROXIES = env.networks("RAWI_TRUSTED_PROXIES")
RAWI_METRICS_TOKEN = env.text("RAWI_METRICS_TOKEN")
RAWI_MAIL_URL = env.url("RAWI_MAIL_URL", ("smtp", "smtp+tls", "smtp+ssl"))
RAWI_OIDC_APPS = env.oidc_apps()
RAWI_OIDC_GROUPS_CLAIM = env.text("RAWI_OIDC_GROUPS_CLAIM")
REDIS_URL = env.url("REDIS_URL", ("redis", "rediss", "unix"))

SECRET_KEY = env.secret_key(RAWI_DATA_DIR)
DEBUG = False
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", *filter(None, [urlsplit(RAWI_URL).hostname])]
CSRF_TRUSTED_ORIGINS = [RAWI_URL] if RAWI_URL else []
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = RAWI_URL.startswith("https:")
SECURE_HSTS_SECONDS = 31_536_000 if SECURE_SSL_REDIRECT else 0
# Whether HSTS covers other hosts, or is preloaded into browsers, is for the domain's owner to say.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
CORS_ALLOWED_ORIGINS = [env.origin("RAWI_CORS_ORIGINS", item) for item in env.items("RAWI_CORS_ORIGINS")]
CSRF_FAILURE_VIEW = "chat.pages.errors.stale_form"
CORS_URLS_REGEX = r"^/(api/v1/|v1/|mcp/?$)"
# OpenAI's SDK sends a dozen headers of its own. The star alone would not cover Authorization.
CORS_ALLOW_HEADERS = [*default_headers, "*"]
CORS_EXPOSE_HEADERS = ["retry-after", "x-vercel-ai-ui-message-stream", "x-chat-id", "x-should-retry", "x-held-days"]
DATA_UPLOAD_MAX_MEMORY_SIZE = None  # config.server refuses large bodies before Django sees them

INSTALLED_APPS = [
    "config",
    "chat",
    "memory",
    "chat.admin.apps.StaffAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    *(["allauth.socialaccount.providers.openid_connect"] if RAWI_OIDC_APPS else []),
    "corsheaders",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "config.middleware.StaticMiddleware",
    "config.middleware.PageMiddleware",
    "corsheaders.middleware.CorsMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
]
ROOT_URLCONF = "config.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
            "libraries": {"rawi": "chat.web.tags"},
        },
    }
]
STATIC_URL = "/static/"
# ziamath is here for the mathematics font that it ships, and is never imported.
_MATHS_FONTS = Path(str(distribution("ziamath").locate_file("ziamath/fonts")))
# Nor is mermaidx, which ships Mermaid.
_MERMAID = Path(str(distribution("mermaidx").locate_file("mermaidx/assets")))
STATICFILES_DIRS = [ASSETS / "static", ("fonts", _MATHS_FONTS), ("mermaid", _MERMAID)]
SERVESTATIC_USE_FINDERS = True  # so there is no collectstatic step
SERVESTATIC_USE_MANIFEST = False
warnings.filterwarnings("ignore", "No directory at")

DATABASES = {"default": env.database(RAWI_DATA_DIR)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
# In the database, so that throttles hold across processes and restarts.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "ai_cache",
        "OPTIONS": {"MAX_ENTRIES": 20_000},
    }
}
_REDIS_LAYER = {
    "BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer",
    "CONFIG": {"hosts": [{"address": REDIS_URL, "socket_connect_timeout": 2}], "prefix": "rawi"},
}
CHANNEL_LAYERS = {"processes": _REDIS_LAYER} if REDIS_URL else {}

LANGUAGES = [("en", "English"), ("ar", "العربية")]
LANGUAGE_CODE = env.choice("RAWI_LANGUAGE", "en", "ar")
LOCALE_PATHS = [PACKAGE / "locale"]
FORMAT_MODULE_PATH = "config.formats"
LANGUAGE_COOKIE_AGE = 31_536_000
TIME_ZONE = "UTC"

AUTH_USER_MODEL = "memory.User"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
# The others check what earlier releases stored, which is hashed again at its user's next sign-in.
PASSWORD_HASHERS = [
    "config.hashers.Argon2",
    *(each for each in global_settings.PASSWORD_HASHERS if "Argon2" not in each),
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "chat.pages.passwords.LongEnough"},
    {"NAME": "chat.pages.passwords.NotTheUsersName"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.NumericPasswordValidator"},
]
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "/"
ACCOUNT_ADAPTER = "chat.pages.adapters.AccountAdapter"
ACCOUNT_FORMS = {"reset_password": "chat.pages.entrance.ResetForm"}
ACCOUNT_SIGNUP_FIELDS = ["username*", *(["email"] if RAWI_MAIL_URL else []), "password1*"]
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_EMAIL_UNKNOWN_ACCOUNTS = False
ACCOUNT_EMAIL_SUBJECT_PREFIX = "[Rawi] "  # the adapter puts the site's own name in its place
ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_LOGOUT_REDIRECT_URL = LOGIN_URL
ACCOUNT_RATE_LIMITS = {"login": None}  # a class behind one address may all sign in; failures are still throttled
MFA_ADAPTER = "chat.pages.adapters.SecondFactorAdapter"
MFA_SUPPORTED_TYPES = ["totp", "recovery_codes"]
MFA_TOTP_TOLERANCE = 1  # for a phone whose clock is off, or a code that changes while it is typed
MFA_ALLOW_UNVERIFIED_EMAIL = True  # Rawi verifies no address, and an address claims no account
SOCIALACCOUNT_ADAPTER = "chat.pages.single_sign_on.Adapter"
SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": RAWI_OIDC_APPS}}
if RAWI_MAIL_URL:
    vars().update(environ.Env.email_url_config(RAWI_MAIL_URL))
else:
    EMAIL_BACKEND = "django.core.mail.backends.dummy.EmailBackend"
EMAIL_TIMEOUT = 20
DEFAULT_FROM_EMAIL = env.text("RAWI_MAIL_FROM", f"rawi@{ALLOWED_HOSTS[-1] if RAWI_URL else 'localhost'}")

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["chat.api.authentication.BearerAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["chat.api.protocol.BoundedJSONParser"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "chat.api.protocol.AnyAccept",
    "DEFAULT_PAGINATION_CLASS": "chat.api.paging.Pages",
    "DEFAULT_SCHEMA_CLASS": "chat.api.schema.SchemaWithErrors",
    "EXCEPTION_HANDLER": "chat.api.errors.handle",
    "DEFAULT_METADATA_CLASS": None,
    "URL_FORMAT_OVERRIDE": None,
}
SIMPLE_JWT = {
    "ACCESS_TOKEN_LIFETIME": timedelta(seconds=env.number("RAWI_ACCESS_TOKEN_SECONDS", 900)),
    "REFRESH_TOKEN_LIFETIME": timedelta(days=30),
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Rawi",
    "VERSION": "1",
    "DESCRIPTION": "Stored, resumable chats that speak the Vercel AI SDK's protocol.\n\n"
    "To try a route, make a key under [Settings, API keys](/settings/keys), or send your username and password to "
    "`POST /api/v1/token` and take its `access`. Press **Authorize** and paste it. A program sends it as "
    "`Authorization: Bearer TOKEN`. The agent that every site has is `rawi`.\n\n"
    "OpenAI's clients use `/v1` as their base URL, and MCP clients `/mcp`, with the same key.",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "COMPONENT_SPLIT_REQUEST": True,
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_AUTHENTICATION": [],
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"text": {"()": "config.logs.TextFormatter"}, "json": {"()": "config.logs.JsonFormatter"}},
    "handlers": {
        "console": {"class": "logging.StreamHandler", "formatter": env.choice("RAWI_LOG_FORMAT", "text", "json")}
    },
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        "rawi": {"level": "INFO"},
        "django": {"handlers": [], "level": "ERROR"},
        # It quotes what servers send, which can be a user's text. chat.tools.mcp logs what an operator needs.
        "mcp": {"level": "CRITICAL"},
    },
}
