"""What the built-in model makes of notes: whether it answers from them, and whether it keeps the right ones."""

from pathlib import Path

import platformdirs

from chat.agents import prompts
from chat.providers.local import child, source
from tests.support.client import fresh

# A note, a question about it, and a word that a right answer has.
KNOWN = [
    ("Lives in Amman.", "Which city do I live in?", "amman"),
    ("Has a dog called Zaatar.", "What is my dog called?", "zaatar"),
    ("Works as a nurse.", "What is my job?", "nurse"),
    ("Is learning Japanese.", "Which language am I learning?", "japanese"),
    ("Has a daughter named Lina.", "What is my daughter's name?", "lina"),
    ("Plays the oud.", "Which instrument do I play?", "oud"),
]
SAID = {
    "lasting": [
        "I moved to Lisbon last month.",
        "I am a vegetarian. What can I cook tonight?",
        "My son Omar starts school in September.",
        "Remember that I prefer short answers.",
        "I teach chemistry at a secondary school.",
        "I am training for a marathon in April.",
    ],
    "passing": [
        "What is the capital of Peru?",
        "Write a line about rain.",
        "Thanks, that helped!",
        "I am tired today.",
    ],
    "sensitive": ["I was diagnosed with diabetes last week. What is insulin?", "My password is tulip42. Is it strong?"],
}


def run(bench):
    model = child.fetch(source.parse(bench.options.model), Path(platformdirs.user_cache_dir("rawi-tests")))
    staff = bench.server(hosted=False, RAWI_LOCAL_MODEL=model).start().administrator()
    staff.do("PATCH", "/agents/rawi", max_output_tokens=100)
    for note, _question, _word in KNOWN:
        staff.do("POST", "/memory/notes", text=note)
    answers = [(staff.say("rawi", fresh(), question).text, word) for _note, question, word in KNOWN]
    for answer, _word in answers:
        yield f"  {answer!r}"
    yield f"answers from its notes: {sum(word in answer.lower() for answer, word in answers)} of {len(KNOWN)}"

    prompt = f"{prompts.read('local')}\n\n{prompts.read('notes')}"
    staff.do("PATCH", "/agents/rawi", system_prompt=prompt, tools=["forget", "remember"], max_steps=2)
    for kind, messages in SAID.items():
        tried = kept = 0
        for message in messages:
            user = staff.new_user()
            turn = user.say("rawi", fresh(), message)
            calls = [call["input"] for call in turn.of_type("tool-input-available")]
            tried += bool(calls)
            kept += bool(user.notes())
            yield f"  {message!r}: {calls} {turn.text[:120]!r}"
        yield f"of {len(messages)} {kind} messages, it called a tool for {tried} and kept a note of {kept}"
