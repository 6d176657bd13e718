"""Stores new rows with less of Django's work for each, where there are many or a reply waits for them."""

from collections.abc import Sequence
from functools import cache
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Model
from django.db.models.expressions import DatabaseDefault

from memory.prepared import open_cursor

AnyModel = TypeVar("AnyModel", bound=Model)

ROWS_PER_INSERT = 100
_FROM_THE_SEQUENCE = "SELECT nextval(pg_get_serial_sequence(%s, 'id')) FROM generate_series(1, %s)"
_STORED_AS_THEY_ARE: dict[str, type] = {
    "BooleanField": bool,
    "CharField": str,
    "FloatField": float,
    "ForeignKey": int,
    "PositiveIntegerField": int,
    "TextField": str,
}


def insert(row: Model) -> None:
    """Do as `save(force_insert=True)` does, for a model with a numbered key, no signals and no `auto_now`."""
    row._prepare_related_fields_for_save("insert")  # type: ignore[attr-defined]
    table = _table(type(row))
    with open_cursor() as cursor:
        sql = f"INSERT INTO {table.name} ({table.columns}) VALUES ({table.places}) RETURNING id"
        cursor.execute(sql, table.values_of(row, cursor.db))
        ((row.pk,),) = cursor.fetchall()
    row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS


def next_ids(model: type[Model], count: int) -> list[int]:
    """Set ids aside for `insert_all`, so that its rows can refer to each other. Callers hold `writing`."""
    table = model._meta.db_table
    connection = connections[DEFAULT_DB_ALIAS]
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute(_FROM_THE_SEQUENCE, [table, count])
            return [pk for (pk,) in cursor.fetchall()]
        (last,) = cursor.execute("SELECT seq FROM sqlite_sequence WHERE name = %s", [table]).fetchone() or (0,)
        return list(range(last + 1, last + 1 + count))


def insert_all(rows: Sequence[Model]) -> None:
    """Do as `insert` does for rows of one model, which have their own ids and those of what they refer to."""
    connection = connections[DEFAULT_DB_ALIAS]
    # PostgreSQL would keep a plan for each number of rows.
    with open_cursor() if connection.vendor == "sqlite" else connection.cursor() as cursor:
        for start in range(0, len(rows), ROWS_PER_INSERT):
            some = rows[start : start + ROWS_PER_INSERT]
            table = _table(type(some[0]))
            places = ", ".join([f"(%s, {table.places})"] * len(some))
            values = [value for row in some for value in (row.pk, *table.values_of(row, connection))]
            cursor.execute(f"INSERT INTO {table.name} (id, {table.columns}) VALUES {places}", values)
    for row in rows:
        row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS


def new(model: type[AnyModel], **values: object) -> AnyModel:
    """Do as `model(**values)` does, in a fifth of the time. What it refers to is given by id."""
    table = _table(model)
    fresh = {name: make() for name, make in table.makers.items() if name not in values}
    return model(*(table.defaults | fresh | values).values())


class _Table:
    """What is the same for all of a model's rows."""

    def __init__(self, model: type[Model]) -> None:
        every: list[Any] = list(model._meta.concrete_fields)
        with_defaults = [field for field in every if field.has_default()]
        self.makers = {field.attname: field.default for field in with_defaults if callable(field.default)}
        self.defaults = {field.attname: field.get_default() for field in every}
        fields = [field for field in every if not field.primary_key]
        self._fields = [(field, field.attname, _STORED_AS_THEY_ARE.get(field.get_internal_type())) for field in fields]
        self.name = model._meta.db_table
        self.columns = ", ".join(f'"{field.column}"' for field in fields)
        self.places = ", ".join("%s" for _field in fields)

    def values_of(self, row: Model, connection: Any) -> list[Any]:
        values = []
        held = vars(row)
        for field, name, plain_type in self._fields:
            value = held[name]
            if value is not None and type(value) is not plain_type:
                if isinstance(value, DatabaseDefault):
                    value = held[name] = field.db_default
                value = field.get_db_prep_save(value, connection)
            values.append(value)
        return values


_table = cache(_Table)
