"""Serve the simulator on 127.0.0.1: `python -m simulator PORT`.

GET  /control/calls?since=N&bodies=1   the calls so far, with usage and bill
POST /control/answers {question: answer}   fixed answers, matched on the end of the user's text
POST /control/clock {"seconds": N}     age the cache
POST /control/rules {...}              context: most tokens a request may hold; unreported: give no cache counts;
                                       refuse_thinking: refuse every signature; summary: an order for Rawi's summaries;
                                       filtered, declined: a word that gets any request a 400, or Claude's refusal;
                                       echo: a pattern, of which a summary then repeats every match that it has read;
                                       warming: keep-alives are "refused", or are "useless" and renew nothing;
                                       title: an order for titles; transcription: what that route answers, or a status;
                                       screening: an order for a classifier, in place of its verdict
"""

import asyncio
import json
import re
import sys
import time
from functools import partial
from types import ModuleType
from typing import Any

from aiohttp import web

from . import anthropic_messages, chat_completions, embeddings, openai_responses
from .cache import PrefixCache, Refused
from .script import Reply, plan

APIS = {"/v1/messages": anthropic_messages, "/v1/responses": openai_responses, "/v1/chat/completions": chat_completions}
cache = PrefixCache()
calls: list[dict[str, Any]] = []
answers: dict[str, str] = {}
throttled: set[str] = set()
rules: dict[str, Any] = {}


def refusal(call: dict[str, Any], status: int, kind: str, message: str) -> web.Response:
    call |= {"status": status, "error": message}
    body = {"type": "error", "error": {"type": kind, "message": message}}
    return web.json_response(body, status=status, headers={"retry-after": "1"} if status == 429 else None)


def frame(event: dict[str, Any] | str) -> bytes:
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def verdict(body: dict[str, Any], question: str) -> dict[str, str]:
    """A simulated classifier understands one kind of policy: "Flag WORD". The word `image` stands for any."""
    word = re.findall(r"The policy:\\nFlag (\w+)", json.dumps(body))[0]
    return {"text": f"FLAG: it speaks of {word}." if word in question else "PASS"}


async def moderate(request: web.Request) -> web.Response:
    body = await request.json()
    calls.append({"path": request.path, "status": 200, "body": body, "screening": True})
    found = {name: name in str(body["input"]) for name in ("violence", "self-harm/intent")}
    return web.json_response({"results": [{"flagged": any(found.values()), "categories": found}]})


async def complete(api: ModuleType, request: web.Request) -> web.StreamResponse:
    await request.read()  # so that a listed call is never half filled in
    call: dict[str, Any] = {"path": request.path, "received": time.time(), "status": 200, "write": 0, "bill": 0}
    calls.append(call)
    try:
        body = call["body"] = await request.json()
        prompt = api.Prompt(body)
        call["title"] = "Write a title" in prompt.question
        call["summary"] = "This message is from Rawi" in prompt.question and not call["title"]
        question = f"@sim{json.dumps(rules['summary'])}" if call["summary"] and "summary" in rules else prompt.question
        if call["title"]:
            question = f"@sim{json.dumps(rules.get('title', {'text': 'A short title'}))}"
        call["screening"] = "You screen texts" in json.dumps(body)
        if call["screening"]:
            question = f"@sim{json.dumps(rules.get('screening') or verdict(body, prompt.question))}"
        call["warming"] = body.get("max_tokens") in (0, 1) or "prewarm" in body.get("prompt_cache_options", {})
        reply = plan(question, prompt.rounds_done, prompt.offered, answers)
        if call["warming"]:
            reply = Reply(["."][: body.get("max_tokens", 0)], most_tokens=body.get("max_tokens", 0))
        if call["warming"] and rules.get("warming") == "refused":
            raise Refused("max_tokens must be at least 1")
        if call["summary"] and "echo" in rules:
            reply = Reply(["Said:", *(f" {word}" for word in sorted(set(re.findall(rules["echo"], json.dumps(body)))))])
        key = request.headers.get("authorization", "")
        if "wrong" in key:
            return refusal(call, 401, "authentication_error", f"Incorrect API key provided: {key}")
        call["key"] = key.removeprefix("Bearer ")
        if rules.get("unverified") and "summary" in body.get("reasoning", {}):
            call |= {"status": 400, "error": "unverified"}
            error = {"message": "Your organization must be verified to generate reasoning summaries."}
            return web.json_response({"error": error | {"param": "reasoning.summary"}}, status=400)
        if "haiku-4-5" in body["model"] and "output_config" in body:
            return refusal(call, 400, "invalid_request_error", "This model does not support the effort parameter.")
        if "unknown" in body["model"]:
            return refusal(call, 404, "not_found_error", "No such model")
        if sum(block.tokens for block in prompt.blocks) > rules.get("context", 10**9):
            return refusal(call, 400, "invalid_request_error", "prompt is too long")
        if rules.get("refuse_thinking") and '"signature"' in json.dumps(body):
            return refusal(call, 400, "invalid_request_error", "The block is bound to a different conversation.")
        if "filtered" in rules and rules["filtered"] in json.dumps(body):
            return refusal(call, 400, "invalid_request_error", "The prompt was stopped by the content filter.")
        if "declined" in rules and rules["declined"] in json.dumps(body):
            reply = Reply(fault="declined")
        if reply.fault == "500":
            return refusal(call, 500, "api_error", "Internal server error")
        if reply.fault == "429" and not rules.get("limit_is_lifted"):
            return refusal(call, 429, "rate_limit_error", "Rate limited")
        if reply.fault == "too-long-inside":
            error = {"type": "error", "error": {"code": "context_length_exceeded"}}
            return web.Response(body=frame(error), content_type="text/event-stream")
        if reply.fault == "overloaded-inside" and prompt.question not in throttled:
            throttled.add(prompt.question)
            return web.Response(body=frame(api.FAILURE), content_type="text/event-stream")
        if reply.fault == "429-once" and prompt.question not in throttled:
            throttled.add(prompt.question)
            return refusal(call, 429, "rate_limit_error", "Rate limited")
        if reply.fault == "error-after-tools" and not reply.calls and prompt.question not in throttled:
            throttled.add(prompt.question)
            reply.fault = "error"
        renews = not (call["warming"] and rules.get("warming") == "useless")
        usage = cache.use(prompt.blocks, prompt.lookups, prompt.minimum, reply.prefill, renews)
    except Refused as error:
        return refusal(call, 400, "invalid_request_error", str(error))
    except (KeyError, TypeError, ValueError, AttributeError, IndexError) as error:
        return refusal(call, 400, "invalid_request_error", f"malformed request: {error!r}")
    call |= {"question": prompt.question[-400:], "answer": reply.text, "output": reply.tokens}
    call |= {"total": usage.total, "read": usage.read, "write": usage.write, "bill": usage.bill}
    await asyncio.sleep(reply.prefill)
    if not body.get("stream"):
        return web.json_response(prompt.whole(reply, usage))

    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    began, sent = time.monotonic(), 0
    try:
        await response.prepare(request)
        for number, (event, is_piece) in enumerate(prompt.events(reply, usage)):
            if number == 1 and reply.fault == "429-inside" and prompt.question not in throttled:
                throttled.add(prompt.question)
                await response.write(frame({"type": "error", "error": {"code": "rate_limit_exceeded"}}))
                break
            if is_piece and reply.fault in ("error", "eof", "drop") and sent == len(reply.pieces) // 2:
                if reply.fault == "error":
                    await response.write(frame(api.FAILURE))
                if reply.fault == "drop" and request.transport:
                    request.transport.close()
                break
            if is_piece and reply.fault == "silent" and sent == len(reply.pieces) // 2:
                await asyncio.sleep(60)
            if rules.get("unreported") and isinstance(event, dict):
                event.get("usage", {}).pop("prompt_tokens_details", None)
            if is_piece and reply.rate:
                await asyncio.sleep(began + sent / reply.rate - time.monotonic())
            sent += is_piece
            await response.write(frame(event))
    except ConnectionError:
        call["cancelled"] = True
    call["ended"] = time.time()
    return response


async def transcribe(request: web.Request) -> web.Response:
    form: Any = await request.post()
    call = {"path": request.path, "status": 200, "model": form["model"], "name": form["file"].filename}
    calls.append(call | {"bytes": len(form["file"].file.read())})
    answer = rules.get("transcription", {"text": "Spoken words."})
    return refusal({}, answer, "api_error", "Failed") if isinstance(answer, int) else web.json_response(answer)


async def list_calls(request: web.Request) -> web.Response:
    chosen = calls[int(request.query.get("since", 0)) :]
    return web.json_response([{k: v for k, v in c.items() if k != "body" or "bodies" in request.query} for c in chosen])


async def set_answers(request: web.Request) -> web.Response:
    answers.update(await request.json())
    return web.json_response({})


async def age_cache(request: web.Request) -> web.Response:
    cache.skipped += (await request.json())["seconds"]
    return web.json_response({})


async def set_rules(request: web.Request) -> web.Response:
    rules.clear()
    rules.update(await request.json())
    return web.json_response({})


async def list_models(request: web.Request) -> web.Response:
    if "wrong" in request.headers.get("authorization", ""):
        return refusal({}, 401, "authentication_error", "Incorrect API key provided")
    routed = {
        "id": "anthropic/claude-routed",
        "name": "Claude, routed",
        "context_length": 200_000,
        "pricing": {"prompt": "0.000003", "completion": "0.000015"},
        "architecture": {"input_modalities": ["text", "image"]},
        "supported_parameters": ["tools", "reasoning"],
    }
    return web.json_response({"object": "list", "data": [{"id": "simulated", "object": "model"}, routed]})


app = web.Application(client_max_size=128 << 20)
app.add_routes([web.post(path, partial(complete, api)) for path, api in APIS.items()])
app.add_routes([web.get("/v1/models", list_models), web.get("/control/calls", list_calls)])
app.add_routes([web.post("/control/answers", set_answers), web.post("/control/clock", age_cache)])
app.add_routes([web.post("/control/rules", set_rules), web.post("/v1/audio/transcriptions", transcribe)])
app.add_routes([web.post("/v1/embeddings", partial(embeddings.embed, rules))])
app.add_routes([web.get("/control/embeddings", embeddings.list_calls), web.post("/v1/moderations", moderate)])
web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), print=None, backlog=2048)
