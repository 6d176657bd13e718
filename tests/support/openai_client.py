"""A program that keeps its own history, and sends it again with each request, as OpenAI's clients do."""

from tests.support.client import fresh


def function(name, **more):
    parameters = {"type": "object", "properties": {"city": {"type": "string"}}}
    return {"type": "function", "function": {"name": name, "parameters": parameters, **more}}


def said(role, content):
    return {"role": role, "content": content}


class Talk:
    def __init__(self, client, agent, *history, streams=False, **always):
        self.client, self.agent, self.history, self.streams, self.always = client, agent, list(history), streams, always

    def send(self, messages, **more):
        asking = {"model": self.agent, "messages": messages, **self.always, **more}
        if not self.streams:
            return self.client.chat.completions.create(**asking)
        with self.client.chat.completions.stream(**asking, stream_options={"include_usage": True}) as stream:
            return stream.get_final_completion()

    def go_on(self, keep=0, **more):
        answer = self.send(self.history[-keep:], **more)
        self.history.append(answer.choices[0].message.model_dump(exclude_none=True))
        return answer

    def ask(self, content="", **more):
        self.history.append(said("user", content or fresh()))
        return self.go_on(**more)

    def give_results(self, *results, **more):
        for call, result in zip(self.history[-1]["tool_calls"], results, strict=True):
            self.history.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        return self.go_on(**more)

    @property
    def texts(self):
        return [message.get("content") for message in self.history if message["role"] in ("user", "assistant")]


def cached(answer):
    return answer.usage.prompt_tokens_details.cached_tokens
