"""The share of LoCoMo's evidence that is in the top 10 messages."""

import json
import re
from datetime import datetime
from statistics import mean

from tests.support.samples import chatgpt_chat


def run(bench):
    if not bench.options.locomo:
        yield "skipped: it needs --locomo"
        return
    staff, shares = bench.server(RAWI_EMBEDDING_MODEL=bench.options.embedding).start().administrator(), []
    for sample in json.loads(bench.options.locomo.read_text()):
        talk, user = sample["conversation"], staff.new_user()
        sessions = {name: turns for name, turns in talk.items() if re.fullmatch(r"session_\d+", name)}
        texts = {turn["dia_id"]: f"{turn['speaker']}: {turn['text']}" for turns in sessions.values() for turn in turns}
        began = {
            name: datetime.strptime(f"{talk[f'{name}_date_time']} +0000", "%I:%M %p on %d %B, %Y %z")
            for name in sessions
        }
        chats = [
            chatgpt_chat("chat", [texts[turn["dia_id"]] for turn in turns], began[name].timestamp())
            for name, turns in sessions.items()
        ]
        user.upload("assistant", chats)
        user.once_embedded(seconds=3000)
        for question in sample["qa"]:
            evidence = {texts[turn] for turn in question["evidence"] if turn in texts}
            if evidence and question["category"] != 5:  # those are meant to have no answer
                shares.append(
                    len(evidence & set(user.search("assistant", question["question"], limit=10))) / len(evidence)
                )
    yield f"{mean(shares):.1%} over {len(shares)} questions"
