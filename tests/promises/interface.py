"""Lists the names that programs and operators rely on, one to a line.

`record` also runs this file against an older checkout, so it imports nothing that has moved between releases.
"""

import dataclasses
import hashlib
import inspect
import re
from importlib import import_module
from pathlib import Path

import django
from django.core import management
from django.urls import URLResolver, get_resolver

SQL_COLUMNS = {
    "Chat": {"id", "session_id", "user_id", "endpoint_id", "title", "metadata"},
    "Message": {"id", "chat_id", "role", "parts"},
}


def names():
    root = Path(import_module("config").__file__).parents[1]
    sources = (rest_api(), addresses(), settings(root), commands(), tools(), metrics(), columns(), migrations(root))
    return sorted({name for source in sources for name in source})


def rest_api():
    from drf_spectacular.generators import SchemaGenerator

    schema = SchemaGenerator().get_schema(public=True)
    shapes = schema["components"]["schemas"]
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {path}"
            yield f"route {route}"
            for parameter in operation.get("parameters", ()):
                yield f"parameter {route} {parameter['name']}"
            for field in fields(operation.get("requestBody", {}), shapes):
                yield f"takes {route} {field}"
            for status, response in operation["responses"].items():
                if status != "default":
                    yield f"status {route} {status}"
                    yield from (f"gives {route} {field}" for field in fields(response, shapes))


def fields(schema, shapes, path=""):
    """Name each field by its path, and not by its shape's name, which is free to change."""
    if "$ref" in schema:
        schema = shapes[schema["$ref"].rpartition("/")[2]]
    inner = [content["schema"] for content in schema.get("content", {}).values()] + schema.get("allOf", [])
    if "items" in schema:
        inner.append(schema["items"])
    for each in inner:
        yield from fields(each, shapes, path)
    for value in schema.get("enum", ()):
        yield f"{path}={value}"
    for name, field in schema.get("properties", {}).items():
        yield f"{path}.{name}"
        yield from fields(field, shapes, f"{path}.{name}")


def addresses(patterns=None, prefix="/"):
    """Rawi's own pages. Those under /admin/ and /accounts/ are Django's and allauth's to change."""
    for entry in patterns or get_resolver().url_patterns:
        address = prefix + str(entry.pattern)
        if not isinstance(entry, URLResolver):
            yield f"address {re.sub(r'<[^>]+>', '*', address)}"
        elif address not in ("/admin/", "/accounts/", "/api/v1/"):
            yield from addresses(entry.url_patterns, address)


def settings(root):
    code = "".join(path.read_text() for path in (root / "config").glob("*.py"))
    yield from (f"setting {name}" for name in re.findall(r'"(RAWI_\w+|DATABASE_URL|REDIS_URL)"', code))
    yield from (f"name config.settings.{name}" for name in vars(import_module("config.settings")) if name.isupper())


def commands():
    for name, app in management.get_commands().items():
        if app in ("config", "chat", "memory"):
            yield f"command {name}"
            for action in management.load_command_class(app, name).create_parser("rawi", name)._actions:
                yield from (f"command {name} {flag}" for flag in action.option_strings or [action.dest])


def tools():
    offered = import_module("chat.tools")
    yield from (f"name chat.tools.{name}" for name in offered.__all__)
    yield from (f"name chat.tools.tool({name})" for name in inspect.signature(offered.tool).parameters)
    public_fields = (field.name for field in dataclasses.fields(offered.Caller) if not field.name.startswith("_"))
    yield from (f"name chat.tools.Caller.{name}" for name in public_fields)
    for name, tool in import_module("chat.tools.registry").available().items():
        yield f"tool {name}"
        yield from (f"tool {name} {argument}" for argument in tool.parameters["properties"])
    yield f"name config.asgi.{import_module('config.asgi').application.__name__}"
    yield f"name config.cli.{import_module('config.cli').main.__name__}"


def metrics():
    import_module("chat.lifecycle")  # which defines them all
    registered = import_module("prometheus_client").REGISTRY.collect()
    return (f"metric {metric.name}" for metric in registered if metric.name.startswith("rawi_"))


def columns():
    for model_name, promised in SQL_COLUMNS.items():
        options = django.apps.apps.get_model("memory", model_name)._meta
        yield from (f"column {options.db_table}.{field.column}" for field in options.fields if field.column in promised)


def migrations(root):
    for path in (root / "memory/migrations").glob("0*.py"):
        digest = hashlib.sha256(path.read_text(encoding="utf-8").encode()).hexdigest()
        yield f"migration {path.stem} {digest[:16]}"


if __name__ == "__main__":
    django.setup()
    print(*names(), sep="\n")
