"""Lists of memories as people copy them."""

import pytest

from chat.notes.pasted import tidied


@pytest.mark.parametrize(
    "pasted",
    [
        "Has a dog.\nLives in Amman.",
        "\ufeffHas a dog.\r\n\r\n\u202bLives in Amman.\u202c\r\n",
        "Saved memories\n92% full\nHas a dog.\nLives in Amman.\nDelete all",
        "Sure! Here is everything that I remember about you so far:\n- Has a dog.\n- Lives in\n  Amman.",
        "```\n1. Has a dog.\n2. [unknown] - Lives in Amman.\n```",
        "## About you\n• Has a dog.\n\n**Home**\nLives in Amman.",
        "**Has a dog.**\n**Lives in Amman.**",
        "\uf0b7\tHas a dog.\no\tLives in Amman.",
        "a) Has a dog.\n(2) Lives in Amman.",
        "٢- Has a dog.\nأ- Lives in Amman.",
        "● Has a dog.\n-Lives in Amman.",
    ],
)
def test_however_a_list_was_copied_it_gives_the_same_notes(pasted):
    assert tidied(pasted) == "Has a dog.\nLives in Amman."


@pytest.mark.parametrize(
    ("pasted", "notes"),
    [
        ("Allergic to:\n- Peanuts.\nLikes:\n- Mango\nIs tall", "Allergic to: Peanuts.\nLikes: Mango\nIs tall"),
        ("- **Allergies:**\n  - Penicillin\n- **Name:** Sara", "Allergies: Penicillin\nName: Sara"),
        ("**Is vegetarian**\n**Is tall**", "Is vegetarian\nIs tall"),
        ("[2025-03-14]. Has a dog.\n2025-03-15 - Is tall.", "[2025-03-14] Has a dog.\n[2025-03-15] Is tall."),
        ("1990-03-14 - born\n[2025-02-30] Odd\n-5 is too cold", "1990-03-14 - born\n[2025-02-30] Odd\n-5 is too cold"),
    ],
)
def test_an_entry_keeps_its_meaning_and_tidying_twice_changes_nothing(pasted, notes):
    assert tidied(pasted) == tidied(notes) == notes
