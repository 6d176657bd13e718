"""What staff should know of the models, in sentences."""

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from memory.models import KnownModel

_OPTIONS = {
    "reasoning.summary": gettext_lazy(
        "It gives no summaries of its reasoning, so Rawi no longer asks. OpenAI gives them only to "
        "verified organisations."
    ),
    "session_id": gettext_lazy("Its server refuses a session_id, so Rawi no longer sends one."),
}
_UNRELIABLE = {
    "keep-alive": gettext_lazy(
        "Its keep-alives were refused, or the turns after them missed the cache anyway, so Rawi sends it no "
        "more. check_cache --pause tries one."
    ),
    "long": gettext_lazy("Turns that were cached for the long lifetime missed anyway, so auto no longer chooses that."),
}


def of_model(known: KnownModel) -> list[object]:
    learnt = known.learnt
    sentences: list[object] = [_OPTIONS[option] for option in learnt.get("refused_options", ()) if option in _OPTIONS]
    sentences += [_UNRELIABLE[way] for way in learnt.get("unreliable", ())]
    if learnt.get("takes_tools") is False and known.takes_tools is None:
        sentences.append(
            _(
                "Its server refused tools, so Rawi sends it none, and it cannot search or keep notes. vLLM needs "
                "--enable-auto-tool-choice, llama.cpp needs --jinja, and Ollama a model that has tools."
            )
        )
    if (context := learnt.get("context_tokens")) and known.context_tokens is None:
        sentences.append(
            _(
                "Its server cut a request to about %(context)s tokens without saying so, and Rawi now fits "
                "the window to that. On Ollama, set OLLAMA_CONTEXT_LENGTH to 32768 or more."
            )
            % {"context": f"{context:,}"}
        )
    return sentences


def of_all_models() -> list[tuple[KnownModel, object]]:
    return [(known, sentence) for known in KnownModel.objects.exclude(learnt={}) for sentence in of_model(known)]
