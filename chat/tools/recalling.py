"""The tool with which a model searches what it no longer sees. Its docstring is what the model is told."""

from datetime import date

from chat import limits
from chat.embedding import queries
from chat.tools import Caller, ToolError, tool
from memory import closeness, parts, references, search
from memory.scope import Scope
from memory.search import Days
from memory.values import Json

RESULTS = 8
FOR_EACH_FURTHER_QUERY = 3
MOST_QUERIES = 5
MOST_OF_THE_DAYS = 16


@tool
def search_memory(
    caller: Caller,
    query: str = "",
    more_queries: list[str] | None = None,
    since: date | None = None,
    until: date | None = None,
    around: str | None = None,
) -> Json:
    """Search what was said earlier and is no longer in view. Give the key words that it would have held.

    `more_queries` tries other wordings or languages in the same call. `since` and `until` keep to those days, and
    with no query list what the user said then. `around` is the `message` of a result, and opens the turns around it.
    """
    # Keys and no text, so that deleting a message or a note removes it here too.
    scope = caller._scope
    if around and (turns := search.around(scope, around.strip())):
        return {"messages": [message.key for message in turns]}
    texts = references.queries_of({"query": query, "more_queries": more_queries})
    if around and not (texts or since or until):
        raise ToolError("There is no such message.")
    return find(scope, texts, since, until)


def find(scope: Scope, texts: list[str], since: date | None, until: date | None) -> Json:
    """Return the keys of what these queries find, or with none of what the user said in those days."""
    days = Days(since, until)
    if since and until and since > until:
        raise ToolError("`since` is after `until`.")
    if len(texts) > MOST_QUERIES:
        raise ToolError(f"Give at most {MOST_QUERIES} queries.")
    if texts:
        return _matching(scope, [text[: limits.QUERY_CHARACTERS] for text in texts], days)
    if not any(days):
        raise ToolError("Give a query, some days, or a message to open.")
    return {"messages": [message.key for message in search.said_in(scope, days, MOST_OF_THE_DAYS)]}


def _matching(scope: Scope, texts: list[str], days: Days) -> Json:
    if not scope.rules.keeps_chats:
        return {"messages": []}
    asked = queries.of(scope.user, texts, scope.agent.project_id)
    recalled = search.recall(scope, asked, RESULTS + FOR_EACH_FURTHER_QUERY * (len(asked) - 1), days)
    found: Json = {"messages": [message.key for message, _closeness in recalled]}
    related = [(message, close) for message, close in recalled if close and closeness.is_clearly_related(close)]
    places = {message.key: close.start_in(parts.text_of(message.parts)) for message, close in related}
    if any(places.values()):
        found[references.CLOSEST_PLACES] = {key: place for key, place in places.items() if place}
    notes = list(scope.notes().current().filter(**days.conditions()))
    if matching := search.in_turn([search.among_notes(notes, each) for each in asked]):
        found["notes"] = [note.key for note in matching[:RESULTS]]
    return found
