"""Which notes a request carries, and how they are written.

A window begins with a snapshot of the notes, and keeps it, so that it stays cached. A note that comes later is told
once, in a question's header. Both store only keys, so a note that is deleted or edited changes there at once.
"""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from memory import tokens

BUDGET_TOKENS = 3000
NEWEST_SHARE = 0.1  # of the budget, for a model's newest notes even if the user's own have filled it
MOST_LACKING_SHARE = 0.1
LINE_TOKENS = 12  # an id and a date

NOTES_LEAD = "What is known of this user from earlier, oldest first. Each line is an id, the date noted, and the note."
NOTES_ARE_OFF = "<notes>Notes are off in this chat: none is read, and none can be kept.</notes>"
NOTES_ARE_READ_ONLY = "No note can be kept from this chat."

Told = dict[str, str]  # each note's key, with that of the note which it replaces, or ""


class Line(NamedTuple):
    id: int
    key: str
    lineage: str
    by_user: bool
    day: str
    text: str


class Notebook:
    """A user's notes at one moment, oldest first, with those that have been replaced."""

    def __init__(self, lines: Iterable[Line]) -> None:
        self._by_key = {line.key: line for line in lines}
        self._current = _newest_of_each(self._by_key.values())

    def chosen(self, budget: int) -> list[str]:
        """Choose the notes to send: the user's own first, and then the newest."""
        newest_first = [line for line in reversed(self._by_key.values()) if self.is_current(line.key)]
        own, spent = _within([line for line in newest_first if line.by_user], budget)
        left = max(budget - spent, round(budget * NEWEST_SHARE))
        others, _spent = _within([line for line in newest_first if not line.by_user], left)
        return [line.key for line in self._lines({line.key for line in own + others})]

    def is_nearly(self, snapshot: Collection[str], chosen: Collection[str]) -> bool:
        """Say whether an older snapshot can stand in for the chosen notes, with the few that it lacks told apart."""
        lacking = set(chosen).difference(snapshot)
        return len(lacking) <= MOST_LACKING_SHARE * len(snapshot) and all(map(self.is_current, snapshot))

    def news(self, chosen: Collection[str], known: Collection[str]) -> Told:
        """Say what a model that has been given the `known` notes must be told."""
        believed = _newest_of_each(self._lines(known))
        replacements = {self._current[lineage].key for lineage in believed}
        untold = self._lines({*chosen, *replacements}.difference(known))
        return {line.key: believed[line.lineage].key if line.lineage in believed else "" for line in untold}

    def is_current(self, key: str) -> bool:
        line = self._by_key.get(key)
        return line is not None and self._current[line.lineage] is line

    def snapshot_text(self, snapshot: Collection[str], remarks: Iterable[str]) -> str:
        lines = [_written(line) for line in self._lines(snapshot)]
        content = [NOTES_LEAD, *lines, *remarks] if lines else list(remarks)
        return "\n".join(["<notes>", *content, "</notes>"]) if content else ""

    def news_text(self, told: Told, snapshot: Collection[str]) -> str:
        """Write what a header tells, without what a later snapshot already holds or has replaced."""
        if not told:
            return ""
        in_snapshot = _newest_of_each(self._lines(snapshot))
        lines = [
            _written(line, replaces=told[line.key])
            for line in self._lines(told)
            if line.lineage not in in_snapshot or in_snapshot[line.lineage].id < line.id
        ]
        return "\n".join(["<new_notes>", *lines, "</new_notes>"]) if lines else ""

    def _lines(self, keys: Collection[str]) -> list[Line]:
        found = (self._by_key[key] for key in set(keys) if key in self._by_key)
        return sorted(found, key=lambda line: (line.day, line.id))


def _newest_of_each(lines: Iterable[Line]) -> dict[str, Line]:
    return {line.lineage: line for line in sorted(lines)}


def _within(lines: list[Line], budget: int) -> tuple[list[Line], int]:
    spent = 0
    for count, line in enumerate(lines):
        cost = LINE_TOKENS + tokens.estimate(line.text)
        if spent + cost > budget:
            return lines[:count], spent
        spent += cost
    return lines, spent


def _written(line: Line, replaces: str = "") -> str:
    # On one line and with no closing tag, so that a note cannot pass for another, or for the user's message.
    text = " ".join(line.text.split()).replace("</", "<\\/")
    return f"{line.key} {line.day} {text} (replaces {replaces})" if replaces else f"{line.key} {line.day} {text}"
