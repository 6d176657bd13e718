"""The least that this stack can do: Daphne passing the OpenAI SDK's tokens on, with no accounts, storage or rendering."""

import json

from openai import AsyncOpenAI

completions = AsyncOpenAI().chat.completions


async def application(scope, receive, send):
    async def tell(**frame):
        await send({"type": "websocket.send", "text": json.dumps(frame)})

    while (event := await receive())["type"] != "websocket.disconnect":
        if event["type"] == "websocket.connect":
            await send({"type": "websocket.accept"})
            continue
        question = {"role": "user", "content": json.loads(event["text"])["messages"][0]["parts"][0]["text"]}
        async for piece in await completions.create(model="simulated", messages=[question], stream=True):
            if text := piece.choices[0].delta.content:
                await tell(type="chunk", chunk={"type": "text-delta", "delta": text})
        await tell(type="end")
