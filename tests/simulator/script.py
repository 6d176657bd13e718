"""What the simulated model answers. A user message steers it by ending in `@sim{...}`.

words  length of the filler answer (60)     text     the exact answer instead
rate   words a second (0: at once)          prefill  seconds before the response begins (0)
tools  rounds of calls, [[{"name":..., "input":{...}}, ...], ...]; only offered tools are called
preamble  a word before the calls
search  what the provider's own search is asked and finds: {"query":..., "urls":[...]}, with "error", "pause" or "late"
think  visible reasoning text               fault    429-once, 429-inside, 500, error, eof, drop or silent;
                                                 error-after-tools and overloaded-inside, which come once;
                                                 too-long-inside; 429, until the rule limit_is_lifted
"""

import json
import random
import re
import secrets
from dataclasses import dataclass, field
from typing import Any

FILLER = [
    "the",
    "a",
    "river",
    "stone",
    "quiet",
    "lamp",
    "carries",
    "over",
    "winter",
    "garden",
    "letter",
    "slowly",
    "under",
    "bright",
    "road",
    "and",
    "of",
]


@dataclass
class Reply:
    pieces: list[str] = field(default_factory=list)
    calls: list[dict[str, Any]] = field(default_factory=list)
    think: str = ""
    rate: float = 0
    prefill: float = 0
    fault: str = ""
    search: dict[str, Any] = field(default_factory=dict)
    most_tokens: int = 10**9

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    @property
    def tokens(self) -> int:
        return min(self.most_tokens, len(self.text + self.think + json.dumps(self.calls)) // 4 + 1)


def plan(question: str, rounds_done: int, offered: set[str], answers: dict[str, str]) -> Reply:
    """Choose the reply to `question`, after `rounds_done` rounds of tool results."""
    _, found, tail = question.rpartition("@sim")
    try:
        order = json.loads(tail) if found else {}
    except ValueError:
        order = {}
    reply = Reply(**{key: order[key] for key in ("think", "rate", "prefill", "fault", "search") if key in order})
    rounds = order.get("tools", [])
    if rounds_done < len(rounds):
        reply.calls = [{**call, "id": secrets.token_hex(8)} for call in rounds[rounds_done] if call["name"] in offered]
        if reply.calls:
            reply.pieces = order.get("preamble", "").split()
            return reply
    known = (answer for asked, answer in answers.items() if question.rstrip().endswith(asked.rstrip()))
    text = order.get("text", next(known, None))
    if text is None:
        words = random.choices(FILLER, k=order.get("words", 60))
        text = "".join(word + (".\n\n" if n % 60 == 59 else " ") for n, word in enumerate(words)).rstrip()
    reply.pieces = re.findall(r"\s*\S+|\s+", text)
    return reply
