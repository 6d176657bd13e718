"""Goes through a large table in short steps, newest rows first, so that no start and no writer waits for it.

Where it has got to is stored with each step's work, so it resumes after a restart, and any process may take a step.
"""

from collections.abc import Callable
from typing import Any

from django.db.models import QuerySet

from memory.models import Backlog
from memory.storage import writing

ABOVE_EVERY_ID = 2**62


def begin(name: str) -> None:
    Backlog.objects.update_or_create(name=name, defaults={"below": ABOVE_EVERY_ID})


def step(name: str, table: QuerySet[Any], size: int, prepare: Callable[[int, int], Callable[[], object]]) -> bool:
    """Do the next `size` rows, and say whether there were any to do.

    `prepare` gets the lowest id and the one above the highest. It does the slow work, and returns what writes it.
    """
    below = Backlog.objects.filter(name=name).values_list("below", flat=True).first()
    if below is None:
        return False
    ids = list(table.filter(pk__lt=below).order_by("-pk").values_list("pk", flat=True)[:size])
    write = prepare(ids[-1], ids[0] + 1) if ids else None
    with writing():
        unmoved = Backlog.objects.filter(name=name, below=below)
        if write is None:
            unmoved.delete()
        elif unmoved.update(below=ids[-1]):
            write()
    return True
