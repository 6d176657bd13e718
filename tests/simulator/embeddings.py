"""/v1/embeddings. A text's vector is the sum of a random one for each of its words, and synonyms share theirs.

A number in the model's name sets the dimensions. As with many real models, all vectors lean one way.
"""

import asyncio
import base64
import re
import zlib
from functools import lru_cache

import numpy as np
from aiohttp import web

SYNONYMS = [
    ("car", "automobile", "سيارة"),
    ("doctor", "physician", "طبيب"),
    ("boiler", "furnace", "مرجل"),
    ("lighthouse", "beacon", "منارة"),
]
CONCEPTS = {word: family[0] for family in SYNONYMS for word in family}
STRESS = 6  # how many other words one of those outweighs

calls = []


@lru_cache(maxsize=50_000)
def direction(word, dimensions):
    return np.random.default_rng(zlib.crc32(word.encode())).standard_normal(dimensions, dtype="f4")


def vector(text, dimensions):
    words = re.findall(r"\w+", text.lower()) or [text]
    total = sum(direction(CONCEPTS.get(word, word), dimensions) * (STRESS if word in CONCEPTS else 1) for word in words)
    return (total / np.linalg.norm(total) + direction("", dimensions) / dimensions**0.5).astype("<f4")


def error(status, message):
    return web.json_response({"error": {"message": message}}, status=status)


async def embed(rules, request):
    """The rule `embedding` is a status to fail with, "slow" or "numbers". A text with `unembeddable` is refused."""
    body = await request.json()
    texts, manner = body["input"], rules.get("embedding")
    call = {"model": body["model"], "input": texts, "tokens": 0}
    calls.append(call)
    if isinstance(manner, int):
        return error(manner, "Failed")
    if not all(texts) or any(rules.get("unembeddable", "\0") in text for text in texts):
        return error(400, f"Cannot embed {texts}")
    call["tokens"] = sum(len(text) // 3 + 1 for text in texts)
    if manner == "slow":
        await asyncio.sleep(rules.get("seconds", 5))
    named = re.search(r"\d\d+", body["model"])
    vectors = [vector(text, rules.get("dimensions") or (int(named[0]) if named else 256)) for text in texts]
    encoded = [each.tolist() if manner == "numbers" else base64.b64encode(each).decode() for each in vectors]
    data = [{"object": "embedding", "index": index, "embedding": each} for index, each in enumerate(encoded)]
    usage = {"prompt_tokens": call["tokens"], "total_tokens": call["tokens"]}
    return web.json_response({"object": "list", "data": data[::-1], "model": body["model"], "usage": usage})


async def list_calls(request):
    return web.json_response(calls[int(request.query["since"]) :])
