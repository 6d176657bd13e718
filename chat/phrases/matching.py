"""Finds staff's phrases in a text, as whole words that are folded and stemmed as search's are."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from memory import stemming, words

MOST_WORDS = 20  # of a phrase
_UNSEEN = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]")  # which would part a word


@dataclass
class _Node:
    """A place in the tree of all phrases, so that a text is read once however many there are."""

    phrase: str = ""  # that ends here
    by_stem: dict[str, "_Node"] = field(default_factory=dict)
    by_start: dict[str, "_Node"] = field(default_factory=dict)  # of the words that end in a star

    def after(self, word: str) -> Iterator["_Node"]:
        if self.by_stem and (node := self.by_stem.get(_stem(word))):
            yield node
        if self.by_start:
            starts = (word[:length] for length in range(1, len(word) + 1))
            yield from filter(None, map(self.by_start.get, starts))


def lines_of(phrases: str) -> list[str]:
    return [line.strip() for line in phrases.splitlines() if line.strip()]


def words_of(text: str) -> Iterator[str]:
    for found in words.WORD.finditer(words.fold(_UNSEEN.sub("", text))):
        unspaced, word = found.groups()
        yield from unspaced or [word[: words.MAX_WORD_LENGTH]]  # a script without spaces goes by its characters


def first_in(text: str, phrases: str) -> str:
    """Return the first of these phrases, one to a line, that the text holds, or nothing."""
    root = _tree(phrases)
    begun: list[_Node] = []
    for word in words_of(text):
        begun = [following for node in (root, *begun) for following in node.after(word)]
        for node in begun:
            if node.phrase:
                return node.phrase
    return ""


@lru_cache(maxsize=32)
def _tree(phrases: str) -> _Node:
    root = _Node()
    for phrase in lines_of(phrases):
        node = root
        for typed in phrase.split():
            its_words = list(words_of(typed))
            for place, word in enumerate(its_words, start=1):
                if typed.endswith("*") and place == len(its_words):
                    node = node.by_start.setdefault(word, _Node())
                else:
                    node = node.by_stem.setdefault(_stem(word), _Node())
        node.phrase = node.phrase or phrase
    return root


_stem = lru_cache(maxsize=30_000)(stemming.stem)
