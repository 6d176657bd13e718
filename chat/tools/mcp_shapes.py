"""Turns an MCP tool's schema and results into what every provider and model takes."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from memory.values import Json, to_json

_COMBINERS = ("allOf", "anyOf", "oneOf")
MOST_DEPTH = 8
MOST_ALTERNATIVES = 1000  # that are looked at, since a schema that refers to itself has no end of them


def as_an_object(schema: Json) -> Json:
    """Fold the alternatives at a schema's top into one object, since Anthropic refuses a request that has any.

    That allows more than they did, and the tool's own server refuses what it cannot take.
    """
    return _folded(schema, schema, MOST_DEPTH, iter(range(MOST_ALTERNATIVES))) if schema.keys() & _COMBINERS else schema


def text_of(result: Any) -> str:
    return "\n".join(_text_of_block(block) for block in result.content)


def output_of(result: Any) -> Any:
    text = text_of(result)
    structured = result.structured_content
    if not text:
        return structured
    if structured is None or _repeats(result.content, structured):
        return text
    return f"{text}\n{to_json(structured)}"


def _folded(schema: Any, root: Json, depth: int, allowance: Iterator[int]) -> Json:
    if not isinstance(schema, dict) or not depth:
        return {"type": "object", "properties": {}}
    properties = dict(schema.get("properties") or {})
    required = set(schema.get("required") or ())
    groups = {name: schema.get(name) or [] for name in _COMBINERS}
    if "$ref" in schema:
        groups["allOf"] = [*groups["allOf"], _referred_to(schema["$ref"], root)]
    for combiner, members in groups.items():
        folded = [_folded(member, root, depth - 1, allowance) for member, _ in zip(members, allowance, strict=False)]
        for member in folded:
            for name, definition in member["properties"].items():
                properties[name] = _either(properties.get(name, definition), definition)
        needs = [set(member.get("required", ())) for member in folded] or [set()]
        required |= set.union(*needs) if combiner == "allOf" else set.intersection(*needs)
    rest = {name: value for name, value in schema.items() if name not in (*_COMBINERS, "$ref", "discriminator")}
    return rest | {"type": "object", "properties": properties, "required": sorted(required)}


def _referred_to(reference: str, root: Any) -> Any:
    for name in reference.split("/")[1:]:
        root = root.get(name) if isinstance(root, dict) else None
    return root


def _either(known: Any, other: Any) -> Any:
    choices = known["anyOf"] if isinstance(known, dict) and known.keys() == {"anyOf"} else [known]
    return known if other == known or other in choices else {"anyOf": [*choices, other]}


def _text_of_block(block: Any) -> str:
    if block.type == "text":
        return str(block.text)
    if block.type == "resource_link":
        return " ".join(filter(None, [f"{block.title or block.name}:", str(block.uri), block.description]))
    resource = getattr(block, "resource", None)
    return getattr(resource, "text", None) or f"[{block.type} left out: only text is passed on]"


def _repeats(blocks: list[Any], structured: Any) -> bool:
    """Say whether the text only spells out the structured result, as the protocol advises and SDKs do."""
    texts = [_text_of_block(block) for block in blocks]
    values = []
    for text in texts:
        value = text
        with suppress(ValueError):
            value = json.loads(text)
        values.append(value)
    wrapped = [{"result": each} for each in (texts, values, texts[0], values[0])]
    return structured in (*values, *wrapped)
