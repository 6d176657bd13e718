"""Token counts without a tokenizer or a network call, corrected from what the provider reports."""

MIN_RATIO = 0.2
MAX_RATIO = 8.0


def estimate(text: str) -> int:
    """Estimate the tokens of a text.

    Four ASCII characters make a token, as do two Arabic or Cyrillic ones. A Chinese character is a little over one.
    """
    if text.isascii():
        return len(text) // 4 + 1
    ascii_characters = len(text.encode("ascii", "ignore"))
    other_characters = len(text) - ascii_characters
    # In UTF-8, Arabic and Cyrillic take two bytes a character, and Chinese three.
    third_bytes = len(text.encode()) - ascii_characters - 2 * other_characters
    return int(ascii_characters / 4 + other_characters / 2 + third_bytes * 0.6) + 1


def at_least(text: str) -> int:
    """Return a count that no tokenizer goes below: each word takes a token, unless the words are very short."""
    return min(len(text.split()), len(text) // 5)


def corrected(ratio: float, *, trust: int, estimated: int, reported: int) -> float:
    """Blend `ratio`, which rests on `trust` tokens, with a new measurement of reported over estimated tokens."""
    if estimated <= 0 or reported <= 0:
        return ratio
    blended = (ratio * trust + reported) / (trust + estimated)
    return min(MAX_RATIO, max(MIN_RATIO, blended))
