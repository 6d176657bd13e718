"""A prefix cache over a prompt that is cut into blocks, priced at the providers' standard multipliers."""

import hashlib
import json
import time
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

READ_PRICE = 0.1
LIFETIMES = {"5m": (300, 1.25), "1h": (3600, 2.0), "30m": (1800, 1.25), "12h": (43200, 2.5), "free": (1800, 1.0)}
RENEWALS = {"12h": 1800}  # a read never begins those twelve hours again
IMAGE_TOKENS = 800


class Refused(Exception):
    """The real provider would answer HTTP 400."""


@dataclass
class Block:
    content: Any
    marker: str | None = None  # a key of LIFETIMES, where this block ends a breakpoint
    salt: str = ""  # request settings that invalidate this block without costing tokens

    @property
    def text(self) -> str:
        return json.dumps(self.content, ensure_ascii=False)  # key order counts, as it does upstream

    @property
    def tokens(self) -> int:
        text = self.text
        return IMAGE_TOKENS if "base64" in text[:200] else len(text) // 4 + 1


@dataclass
class Usage:
    plain: int
    read: int
    written: dict[str, int]

    @property
    def write(self) -> int:
        return sum(self.written.values())

    @property
    def total(self) -> int:
        return self.plain + self.read + self.write

    @property
    def bill(self) -> float:
        """The input cost, in tokens at the base price."""
        return self.plain + READ_PRICE * self.read + sum(LIFETIMES[k][1] * n for k, n in self.written.items())


class PrefixCache:
    def __init__(self) -> None:
        self.entries: dict[bytes, tuple[float, float, str]] = {}  # readable from, expiry, lifetime
        self.skipped = 0.0

    def use(self, blocks: list[Block], lookups: set[int], minimum: int, prefill: float, renews: bool = True) -> Usage:
        """Read the longest live prefix that ends at one of `lookups`, then write at each marker."""
        now = time.monotonic() + self.skipped
        keys, key = [], b""
        for block in blocks:
            key = hashlib.blake2b(key + (block.salt + block.text).encode(), digest_size=16).digest()
            keys.append(key)
        ends = list(accumulate(block.tokens for block in blocks))

        def live(i: int) -> bool:
            entry = self.entries.get(keys[i])
            return entry is not None and entry[0] <= now < entry[1]

        hit = max(filter(live, lookups), default=None)
        read = covered = 0 if hit is None else ends[hit]
        written: dict[str, int] = {}
        for i, block in enumerate(blocks):
            if live(i) and (i == hit or block.marker):
                ready, expiry, lifetime = self.entries[keys[i]]
                gained = RENEWALS.get(lifetime, LIFETIMES[lifetime][0]) if renews else 0
                self.entries[keys[i]] = (ready, max(expiry, now + gained), lifetime)
            elif block.marker and ends[i] >= minimum:
                ready, expiry, _ = self.entries.get(keys[i], (0, 0, ""))
                ready = min(ready, now + prefill) if expiry > now else now + prefill
                self.entries[keys[i]] = (ready, now + LIFETIMES[block.marker][0], block.marker)
                if ends[i] > covered:
                    written[block.marker] = written.get(block.marker, 0) + ends[i] - covered
                    covered = ends[i]
        return Usage(ends[-1] - covered, read, written)
