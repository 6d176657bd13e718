"""Settings for tests that run in this process. Nothing of the developer's own setup may reach them."""

import atexit
import os
import shutil
import sys
import tempfile

from tests.support import OWN_SETTINGS

for name in list(os.environ):
    if OWN_SETTINGS.match(name):
        del os.environ[name]
# Without cached bytecode, every process that a test starts would compile its libraries again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
# The tests' own servers are never behind a proxy, and `requests` would look for one at every request.
os.environ["no_proxy"] = f"127.0.0.1,{os.environ.get('no_proxy', os.environ.get('NO_PROXY', ''))}"

_folder = tempfile.mkdtemp(prefix="rawi-tests-")
atexit.register(shutil.rmtree, _folder, ignore_errors=True)
os.environ |= {
    "RAWI_ENV_FILE": os.devnull,
    "RAWI_DATA_DIR": _folder,
    "ANTHROPIC_API_KEY": "unused",
    "OPENAI_API_KEY": "unused",
}
if os.environ.get("RAWI_TEST_DATABASE") == "postgresql":
    from tests.support.processes import Postgres

    _postgres = Postgres()
    atexit.register(_postgres.remove)
    os.environ["DATABASE_URL"] = _postgres.url()

from config.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher", *PASSWORD_HASHERS]  # noqa: F405
