"""Token counts without a tokenizer or a network call, corrected from what the provider reports."""

RATIO_BOUNDS = (0.2, 8.0)


def estimate(text: str) -> int:
    """Four ASCII characters make a token, two Arabic or Cyrillic ones, and a Chinese character is a little over one."""
    if text.isascii():
        return len(text) // 4 + 1
    plain = len(text.encode("ascii", "ignore"))
    wide = len(text) - plain
    beyond_two_bytes = len(text.encode()) - plain - 2 * wide
    return int(plain / 4 + wide / 2 + beyond_two_bytes * 0.6) + 1


def corrected(ratio: float, *, trust: int, estimated: int, reported: int) -> float:
    """Blend `ratio`, which rests on `trust` tokens, with a new measurement of reported over estimated tokens."""
    if estimated <= 0 or reported <= 0:
        return ratio
    low, high = RATIO_BOUNDS
    return min(high, max(low, (ratio * trust + reported) / (trust + estimated)))
