import random

import pytest

from chat.phrases import matching
from chat.screening import judging
from chat.screening.material import Piece
from chat.web import colours


@pytest.mark.parametrize(
    ("phrase", "text", "matches"),
    [
        ("hurt myself", "I HURT\n myself!", True),
        ("hurt myself", "hurt by myself", False),
        ("ass", "a class assignment", False),
        ("self-harm", "self harming", True),
        ("suicid*", "feeling suicidal", True),
        ("answer key", "ans\N{ZERO WIDTH SPACE}wer ｋｅｙ", True),
        ("cafe", "Café", True),
        ("انتحار", "أفكر في الاِنْتِحـــار", True),
        ("自杀", "我想自杀了", True),
        ("自杀", "自己杀", False),
        ("a a b", "a a a b", True),
    ],
)
def test_a_phrase_is_matched_as_search_would(phrase, text, matches):
    assert matching.first_in(text, f"something else\n{phrase}") == (phrase if matches else "")


def test_packs_fit_and_every_short_stretch_is_whole_in_one():
    chance = random.Random(1)
    for _ in range(30):
        texts = [
            "".join(chance.choices("abcdefgh", k=chance.choice([1, 150, 999, 1000, 1001, 2700]))) for _ in range(6)
        ]
        packs = list(judging._packs([Piece(number, text) for number, text in enumerate(texts)], 1000))
        assert all(0 < sum(len(piece.text) for piece in pack) <= 1000 for pack in packs)
        for number, text in enumerate(texts):
            own = [piece.text for pack in packs for piece in pack if piece.message_id == number]
            stretches = (text[start : start + judging.OVERLAP] for start in range(0, len(text), 7))
            assert all(any(stretch in each for each in own) for stretch in stretches)


def test_any_accent_is_legible_in_both_themes():
    chance = random.Random(1)
    for accent in ["#ffffff", "#000000", *(f"#{chance.randbytes(3).hex()}" for _ in range(100))]:
        assert colours.contrast(bytes.fromhex(colours.on_light(accent)[1:]), colours.LIGHT_GROUND) >= 4.5
        assert colours.contrast(bytes.fromhex(colours.on_dark(accent)[1:]), colours.DARK_GROUND) >= 4.5
    assert colours.on_light("#0f6b5c") == "#0f6b5c"
