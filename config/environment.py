"""Reads settings from the environment. A bad one stops Rawi with one line that says what to change."""

import io
import ipaddress
import math
import os
import re
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn, TypeVar
from urllib.parse import urlsplit

import dotenv
import environ
import platformdirs

Number = TypeVar("Number", int, float)


def refuse(reason: str) -> NoReturn:
    raise SystemExit(f"Rawi cannot start: {reason}")


def load_env_file() -> None:
    path = Path(text("RAWI_ENV_FILE", ".env"))
    if text("RAWI_ENV_FILE") or path.is_file():
        try:
            # Not django-environ's reader, which logs a line that it cannot parse, key and all.
            dotenv.load_dotenv(stream=io.StringIO(path.read_text("utf-8-sig")), interpolate=False)
        except OSError as error:
            refuse(f"{path} cannot be read ({error.strerror}). Mend that, or RAWI_ENV_FILE.")
        except UnicodeDecodeError:
            refuse(f"{path} is not UTF-8 text. Save it as UTF-8.")


def text(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def items(name: str) -> list[str]:
    return text(name).replace(",", " ").split()


def optional_number(name: str, kind: type[Number]) -> Number | None:
    if not text(name):
        return None
    with suppress(ValueError):
        value = kind(text(name))
        if 0 <= value < math.inf:
            return value
    wanted = "a whole number" if kind is int else "a number"
    refuse(f"{name} must be {wanted}, 0 or more, not {text(name)!r}.")


def number(name: str, default: Number) -> Number:
    value = optional_number(name, type(default))
    return default if value is None else value


def choice(name: str, default: str, *others: str) -> str:
    value = text(name, default).lower()
    if value not in (default, *others):
        refuse(f"{name} must be one of {', '.join((default, *others))}, not {value!r}.")
    return value


def switch(name: str, *, default: bool) -> bool:
    on, off = ("1", "on", "true", "yes"), ("0", "off", "false", "no")
    return choice(name, *(on + off if default else off + on)) in on


def key(name: str) -> str:
    if not re.fullmatch(r"[!-~]*", text(name)):
        refuse(f"{name} holds a space or a character that no key has. Paste it again.")
    return text(name)


def hosts(name: str) -> list[tuple[str, int | None]]:
    """Read hosts, each with an optional port."""
    addresses = [f"http://{item}" for item in items(name)]
    if not all(_is_address(address, ("http",)) and not urlsplit(address).path for address in addresses):
        refuse(f"{name} must list hosts, each with an optional port, such as wiki.example.org,10.0.0.5:8080.")
    return [(str(urlsplit(address).hostname), urlsplit(address).port) for address in addresses]


def url(name: str, schemes: tuple[str, ...] = ("https", "http"), value: str = "") -> str:
    value = (value or text(name)).rstrip("/")
    if not value or _is_address(value, schemes):
        return value
    beginnings = " or ".join(f"{scheme}://" for scheme in schemes)
    # The value stays out of the message: it may hold a password.
    refuse(f"{name} must be a valid address that starts with {beginnings}.")


def _is_address(value: str, schemes: tuple[str, ...]) -> bool:
    try:
        parts = urlsplit(value)
        port = parts.port
    except ValueError:
        return False
    needs_host = "http" in schemes  # a database may be reached through a Unix socket
    if needs_host and not parts.hostname:
        return False
    return parts.scheme in schemes and port != 0


def origin(name: str, value: str = "") -> str:
    address = url(name, value=value)
    if urlsplit(address).path:
        refuse(f"{name} takes an address with no path, such as https://chat.example.org.")
    return address.lower()


def networks(name: str) -> list[ipaddress.IPv4Network | ipaddress.IPv6Network]:
    try:
        return [ipaddress.ip_network(item, strict=False) for item in items(name)]
    except ValueError:
        refuse(f"{name} must list addresses or networks, such as 127.0.0.1,10.0.0.0/8.")


def data_folder() -> Path:
    folder = Path(text("RAWI_DATA_DIR") or platformdirs.user_data_dir("rawi")).expanduser().resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        refuse(f"cannot create {folder} ({error.strerror}). Set RAWI_DATA_DIR to a folder you can write to.")
    return folder


def secret_key(folder: Path) -> str:
    if given := text("RAWI_SECRET_KEY"):
        if len(given) < 32:
            refuse("RAWI_SECRET_KEY must be at least 32 characters long. Unset it to have one generated.")
        return given
    path = folder / "secret_key"
    try:
        if not path.exists():
            # Linked into place whole, so that two processes starting at once agree on one key.
            with tempfile.NamedTemporaryFile("w", dir=folder) as draft, suppress(FileExistsError):
                draft.write(secrets.token_urlsafe(48))
                draft.flush()
                os.link(draft.name, path)
        return path.read_text().strip()
    except OSError as error:
        refuse(f"cannot use {path} ({error.strerror}). Set RAWI_DATA_DIR to a folder you can write to.")


def database(folder: Path) -> dict[str, Any]:
    if address := url("DATABASE_URL", ("postgresql", "postgres")):
        config: dict[str, Any] = environ.Env.db_url_config(address)
        pool = {"min_size": 2, "max_size": max(2, number("RAWI_DATABASE_CONNECTIONS", 20)), "timeout": 10}
        options = {"pool": pool, "prepare_threshold": 0}  # which only memory.prepared's cursors go by
        return config | {"CONN_HEALTH_CHECKS": True, "OPTIONS": config.get("OPTIONS", {}) | options}
    return sqlite(folder)


def sqlite(folder: Path) -> dict[str, Any]:
    # secure_delete zeroes what is deleted, so that erased text is in no byte of the file.
    pragmas = "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA secure_delete=ON"
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": folder / "rawi.sqlite3",
        "OPTIONS": {"init_command": pragmas, "transaction_mode": "IMMEDIATE", "timeout": 15},
    }


def providers() -> dict[str, dict[str, str]]:
    """Read the providers, by name. The built-in model is used only if there is no other."""
    found = {}
    for name in ("ANTHROPIC", "OPENAI"):
        if text(f"{name}_API_KEY"):
            found[name.lower()] = _provider(name.lower(), f"{name}_BASE_URL", f"{name}_API_KEY", f"{name}_MODEL")
    for variable in sorted(os.environ):
        match = re.fullmatch(r"COMPATIBLE_(\w+)_(URL|KEY|MODEL)", variable, re.ASCII)
        if match and text(variable):
            stem = f"COMPATIBLE_{match[1]}"
            name = match[1].lower()
            if name in ("anthropic", "openai", "local"):
                refuse(f"{variable} uses the name of a built-in provider. Choose another name.")
            if not text(f"{stem}_URL"):
                refuse(f"{variable} is set, so set {stem}_URL too.")
            found[name] = _provider("compatible", f"{stem}_URL", f"{stem}_KEY", f"{stem}_MODEL")
    local = {"protocol": "local", "url": "", "key": "", "model": text("RAWI_LOCAL_MODEL", "SmolLM2-1.7B")}
    return found or {"local": local}


def _provider(protocol: str, address: str, secret: str, model: str) -> dict[str, str]:
    """Read one provider from the variables of these names."""
    return {"protocol": protocol, "url": url(address), "key": key(secret), "model": text(model)}


def oidc_apps() -> list[dict[str, Any]]:
    issuer = url("RAWI_OIDC_URL")
    if not issuer:
        return []
    if not text("RAWI_OIDC_CLIENT_ID"):
        refuse("RAWI_OIDC_URL is set, so set RAWI_OIDC_CLIENT_ID too.")
    scopes = list(dict.fromkeys(["openid", "profile", "email", *items("RAWI_OIDC_SCOPES")]))
    return [
        {
            "provider_id": "sso",
            "name": text("RAWI_OIDC_NAME", "Single sign-on"),
            "client_id": text("RAWI_OIDC_CLIENT_ID"),
            "secret": text("RAWI_OIDC_CLIENT_SECRET"),
            "settings": {"server_url": issuer, "oauth_pkce_enabled": True, "scope": scopes},
        }
    ]
