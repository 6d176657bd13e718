"""Judges some messages by one rule, in as few requests as their size allows."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from chat.phrases import matching
from chat.providers.failures import ProviderError
from chat.runtime import threads
from chat.screening import asking
from chat.screening.material import Piece
from memory.models import Judge, Rule
from memory.scope import Scope

MOST_CHARACTERS = 1_000_000  # that a model reads for one check
MOST_IMAGES = 50
OVERLAP = 200  # characters, so that no sentence is missed for lying across a cut
AT_ONCE = 4
ANSWER_SECONDS = 30


@dataclass
class Findings:
    reasons: dict[int, str] = field(default_factory=dict)  # by the id of each message that matches
    is_partial: bool = False  # whether there was more than a model reads
    was_asked: bool = True  # if there was nothing to judge, a judge that is down still is


async def judge(rule: Rule, scope: Scope, pieces: list[Piece]) -> Findings:
    """The pieces come most important first. Raises ProviderError."""
    if not pieces:
        return Findings(was_asked=False)
    if rule.judge == Judge.PHRASES:
        return await threads.in_thread(by_phrases, rule, pieces)
    affordable = list(_affordable(pieces))
    findings = Findings(is_partial=affordable != pieces)
    packs = _packs(affordable, await threads.in_thread(asking.most_characters, rule, scope))

    async def work() -> None:
        for pack in packs:  # which the workers share
            await _search(rule, scope, pack, findings)

    workers = [asyncio.create_task(work()) for _worker in range(AT_ONCE)]
    try:
        await asyncio.gather(*workers)
    finally:
        for worker in workers:
            worker.cancel()
    return findings


def by_phrases(rule: Rule, pieces: list[Piece]) -> Findings:
    findings = Findings()
    for piece in pieces:
        if piece.message_id not in findings.reasons and (phrase := matching.first_in(piece.text, rule.phrases)):
            findings.reasons[piece.message_id] = phrase
    return findings


def _affordable(pieces: list[Piece]) -> Iterator[Piece]:
    characters_left, images_left = MOST_CHARACTERS, MOST_IMAGES
    for piece in pieces:
        if piece.image and images_left:
            images_left -= 1
            yield piece
        elif text := piece.text[:characters_left]:
            characters_left -= len(text)
            yield replace(piece, text=text)


def _packs(pieces: list[Piece], size: int) -> Iterator[list[Piece]]:
    """Cut long texts, and gather short ones. An image goes alone."""
    pack: list[Piece] = []
    room = size
    for piece in pieces:
        if piece.image:
            yield [piece]
            continue
        for start in range(0, max(1, len(piece.text) - OVERLAP), size - OVERLAP):
            text = piece.text[start : start + size]
            if len(text) > room:
                yield pack
                pack, room = [], size
            pack.append(Piece(piece.message_id, text))
            room -= len(text)
    if pack:
        yield pack


async def _search(rule: Rule, scope: Scope, pack: list[Piece], findings: Findings) -> None:
    """Judge a pack. If it matches and holds several messages, find out which by halving it."""
    messages = list(dict.fromkeys(piece.message_id for piece in pack))
    if findings.reasons.keys() >= set(messages):
        return
    try:
        async with asyncio.timeout(ANSWER_SECONDS):
            reason = await asking.objection(rule, scope, pack[0].image or "\n\n".join(each.text for each in pack))
    except TimeoutError:
        raise ProviderError("silent") from None
    if not reason:
        return
    if len(messages) > 1:
        first_half = set(messages[: len(messages) // 2])
        await _search(rule, scope, [piece for piece in pack if piece.message_id in first_half], findings)
        await _search(rule, scope, [piece for piece in pack if piece.message_id not in first_half], findings)
    if findings.reasons.keys().isdisjoint(messages):  # it is one message, or they match only together
        findings.reasons[messages[0]] = reason
