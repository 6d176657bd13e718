"""Queries whose SQL is written once. Django takes ten times as long to write a small one as SQLite takes to run it.

They are for what every reply does. Anywhere else, a plain queryset is easier to read.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import cache, lru_cache, partial, wraps
from typing import Any, ParamSpec, TypeVar

import pydantic_core
from django.core.exceptions import EmptyResultSet
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.sqlite3.base import SQLiteCursorWrapper
from django.db.models import JSONField, Model, QuerySet
from django.db.models.expressions import Col

P = ParamSpec("P")
Row = TypeVar("Row")

_FIRST_STAND_IN = 2_098_765_000  # which any integer column can hold, and no query mentions
_MARK = str(_FIRST_STAND_IN)[:-3]


def rows(build: Callable[P, QuerySet[Any, Row]]) -> Callable[P, list[Row]]:
    """Make a function that returns a queryset return its rows.

    Its positional arguments are numbers and strings, which it may only hand to a filter as they are. Its keyword
    arguments may shape the query, and it is called once for each set of them.
    """

    @wraps(build)
    def run(*values: P.args, **shape: P.kwargs) -> list[Row]:
        # On the connection, since a compiler belongs to one, and each thread has its own.
        compiled: dict[Hashable, _Compiled] = vars(connections[DEFAULT_DB_ALIAS]).setdefault("prepared", {})
        key = (build, *shape.items())
        if key not in compiled:
            kinds: list[Any] = [type(value) for value in values]
            stand_ins: Any = [kind(_FIRST_STAND_IN + 10 * place) for place, kind in enumerate(kinds)]
            compiled[key] = _Compiled(build(*stand_ins, **shape), stand_ins)
        return compiled[key].run(values)

    return run


class _Compiled:
    def __init__(self, queryset: Any, stand_ins: list[object]) -> None:
        self._queryset = queryset
        self._compiler = queryset.query.get_compiler(DEFAULT_DB_ALIAS)
        try:
            self._sql, params = self._compiler.as_sql()
        except EmptyResultSet:
            self._sql, params = "", ()
        self._params = [(stand_ins.index(each) if each in stand_ins else None, each) for each in params]
        if _MARK in repr([self._sql, *(each for place, each in self._params if place is None)]):
            raise TypeError("a prepared query has changed one of its arguments")
        self._converters = _converters(self._compiler) if self._sql else []
        # Django then only makes rows into objects.
        self._compiler.get_converters = lambda _expressions: {}
        queryset.query.get_compiler = lambda *_args, **_options: self._compiler

    def run(self, values: tuple[object, ...]) -> list[Any]:
        if not self._sql:
            return []
        with open_cursor() as cursor:
            cursor.execute(self._sql, [fixed if place is None else values[place] for place, fixed in self._params])
            found = cursor.fetchall()
        if self._converters:
            found = list(map(list, found))
        for column, convert in self._converters:
            for row in found:
                if row[column] is not None:
                    row[column] = convert(row[column])
        self._compiler.execute_sql = lambda *_args, **_options: [map(tuple, found)]
        try:
            return list(self._queryset._iterable_class(self._queryset))
        finally:
            del self._compiler.execute_sql  # which holds the rows


def _converters(compiler: Any) -> list[tuple[int, Callable[[Any], Any]]]:
    converters: list[tuple[int, Callable[[Any], Any]]] = []
    for column, (steps, source) in compiler.get_converters([each[0] for each in compiler.select]).items():
        if isinstance(source, Col) and isinstance(source.target, JSONField):
            converters.append((column, pydantic_core.from_json))  # in a third of the time
        else:
            converters += [(column, partial(_converted, step, source, compiler.connection)) for step in steps]
    return converters


def _converted(step: Callable[..., Any], source: Any, connection: Any, value: Any) -> Any:
    return step(value, source, connection)


class _SqliteCursor(SQLiteCursorWrapper):
    """Changes each statement's placeholders once."""

    def convert_query(self, query: str, *, param_names: Any = None) -> str:
        return _with_question_marks(query)


@lru_cache(maxsize=200)
def _with_question_marks(query: str) -> str:
    return query % (("?",) * query.replace("%%", "").count("%s"))


def open_cursor() -> Any:
    """On PostgreSQL, return one whose statements the server keeps planned. Django's own send each as new text."""
    connection: Any = connections[DEFAULT_DB_ALIAS]
    if connection.vendor == "postgresql" and _is_behind_a_pooler():
        return connection.cursor()
    connection.ensure_connection()
    with connection.wrap_database_errors:
        if connection.vendor == "sqlite":
            return connection._prepare_cursor(connection.connection.cursor(_SqliteCursor))
        from django.db.backends.postgresql.base import ServerBindingCursor

        return connection._prepare_cursor(ServerBindingCursor(connection.connection))  # type: ignore[call-arg]


@cache
def _is_behind_a_pooler() -> bool:
    """One such as PgBouncer may send the next statement to another server process, and so makes up its id."""
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        return bool(cursor.fetchone()[0] != cursor.connection.info.backend_pid)


def update(model: type[Model], where: dict[str, object], **changes: object) -> int:
    """Do as `filter(**where).update(**changes)` does, with plain values and no null to compare."""
    connection = connections[DEFAULT_DB_ALIAS]
    sql, fields = _updating(model, tuple(changes), tuple(where))
    values = zip(fields, [*changes.values(), *where.values()], strict=True)
    with open_cursor() as cursor:
        cursor.execute(sql, [field.get_db_prep_save(value, connection) for field, value in values])
        return int(cursor.rowcount)


@cache
def _updating(model: type[Model], changed: tuple[str, ...], compared: tuple[str, ...]) -> tuple[str, list[Any]]:
    fields: list[Any] = [model._meta.get_field(name) for name in changed + compared]
    equations = [f'"{field.column}" = %s' for field in fields]
    settings, conditions = ", ".join(equations[: len(changed)]), " AND ".join(equations[len(changed) :])
    return f"UPDATE {model._meta.db_table} SET {settings} WHERE {conditions}", fields
