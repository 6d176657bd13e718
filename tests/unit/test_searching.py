import random

import numpy as np
import pytest

from memory import excerpts, index, meaning, splitting, words, yardstick

BITS = [
    "light",
    "house",
    "ing",
    "s",
    "é",
    "e\u0301",
    "C++",
    "#",
    "ال",
    "و",
    "كتاب",
    "ها",
    "ً",
    "北京",
    "ß",
    "½",
    " ",
    " ",
    "\n",
    ". ",
]


def soup(chance, size):
    return "".join(chance.choices(BITS, k=size))


@pytest.mark.parametrize("seed", range(5))
def test_each_word_of_a_text_finds_it_and_an_excerpt_changes_nothing(seed):
    chance = random.Random(seed)
    for _ in range(100):
        text = soup(chance, 20)
        stored = words.terms(text)
        wanted = words.sought(text)
        assert all(word.stem in stored for word in wanted)
        assert "".join(piece.text for piece in excerpts.excerpt(text, wanted, len(text))) == text


@pytest.mark.parametrize(
    "word", ["lighthouses", "running", "happiness", "organizations", "cities", "bought", "résumés"]
)
def test_a_word_is_found_at_every_letter_that_is_typed(word):
    stored = index.hashed("key", words.terms(word))
    for end in range(words.SHORTEST_START, len(word) + 1):
        (typed,) = words.sought(word[:end], while_typing=True)
        start = index._hashed_start("key", typed.start)
        assert index.hashed("key", [typed.stem])[0] in stored or any(term.startswith(start) for term in stored), end
        assert not any(term.startswith(index._hashed_start("another's key", typed.start)) for term in stored)


def test_an_excerpt_is_cut_where_most_of_the_words_are():
    text = "lock " + "filler " * 100 + "the bicycle's lock is 4711 " + "filler " * 100 + "bicycle"
    pieces = excerpts.excerpt(text, words.sought("bicycle lock"), 80)
    assert [piece.text for piece in pieces if piece.matches] == ["bicycle", "lock"]


def test_a_whole_text_has_all_of_its_matches_marked():
    text = "Zebra first. " + "filler " * 50 + "Last zebra. And 202401159999."
    pieces = excerpts.excerpt(text, words.sought("zebra"), len(text))
    assert [piece.text for piece in pieces if piece.matches] == ["Zebra", "zebra"]
    assert excerpts.spellings(text, words.sought("202401150001", while_typing=True)) == []


def test_pieces_hold_the_whole_text_up_to_their_limit():
    chance = random.Random(0)
    for _ in range(100):
        text = soup(chance, chance.randrange(2000))
        pieces = splitting.pieces(text)
        assert "".join("".join(piece.split()) for _start, piece in pieces) == "".join(text.split())
        assert all(len(piece) <= splitting.PIECE and text[start:].lstrip().startswith(piece) for start, piece in pieces)
    assert len(splitting.pieces("word " * 100_000)) == splitting.MOST_PIECES


@pytest.mark.parametrize("dimensions", [100, 384, 4096])
def test_the_signs_of_the_longest_text_fit_an_index_entry_of_postgresql(dimensions):
    vectors = meaning.unit_vectors(list(np.random.default_rng(0).standard_normal((64, dimensions), dtype="f4")))
    space = meaning.Space(1, vectors[: len(yardstick.SENTENCES)].tobytes())
    signs, data = space.packed(7, vectors[: splitting.MOST_PIECES])
    assert len(signs) < 2600
    assert len(data) == dimensions * splitting.MOST_PIECES


@pytest.mark.parametrize("vectors", [[[0, 0]], [[1, float("nan")]], [[1, 2], [1, 2, 3]]])
def test_vectors_that_cannot_be_compared_are_refused(vectors):
    with pytest.raises(ValueError, match=r"direction|shape"):
        meaning.unit_vectors([np.array(each, "f4").tobytes() for each in vectors])


def test_the_different_words_of_a_text_are_those_that_counting_finds():
    chance = random.Random(0)
    for _text in range(500):
        text = "".join(chance.choices([*BITS, "_", "7", "\xa0", "\x1f", "’"], k=chance.randrange(30)))
        assert words.distinct(text)[0] == set(words._split(text)), ascii(text)
