"""The tools with which a model looks into documents. Each docstring is what the model is told."""

from django.db.models import QuerySet

from chat import limits
from chat.embedding import queries
from chat.tools import Caller, ToolError, tool
from memory import passages, references, shelves
from memory.models import Document, Passage
from memory.models.documents import PASSAGE_BITS
from memory.values import Json

FOUND_PASSAGES = 5
READ_PASSAGES = 4  # at a time, of a document that has no pages
MOST_OF_A_PAGE = 12


@tool
def search_documents(query: str, caller: Caller) -> Json:
    """Search the files of this chat that are too long to be shown whole. Give the words that a passage would hold."""
    scope = caller._scope
    documents = list(_documents(caller))
    if not documents:
        return _references([])
    asked = queries.one(scope.user, query[: limits.QUERY_CHARACTERS], scope.agent.project_id)
    hits = passages.search(scope.user, documents, asked, FOUND_PASSAGES)
    return _references([hit.passage for hit in hits])


@tool
def read_document(document: str, caller: Caller, page: int | None = None) -> Json:
    """Read one page of a file, given its id. In a file without pages, `page` is the passage to read on from."""
    named = [each for each in _documents(caller) if document.strip() in (each.key, f"d{each.pk}")]
    if not named:
        raise ToolError("There is no file with that id.")
    (found,) = named
    place = 1 if page is None else page
    if not 1 <= place <= found.places:
        raise ToolError(f"`page` must be from 1 to {found.places}.")
    if place in found.gaps.get("scans", ()):
        raise ToolError("That page is a scan, and has no text to read.")
    in_order = found.passages.order_by("id")
    if found.pages:
        return _references(list(in_order.filter(page=place)[:MOST_OF_A_PAGE]))
    return _references(list(in_order.filter(pk__gte=(found.pk << PASSAGE_BITS) + place)[:READ_PASSAGES]))


def _documents(caller: Caller) -> QuerySet[Document]:
    return shelves.within_reach(caller._scope)


def _references(found: list[Passage]) -> Json:
    # Ids and no text, so that deleting a document removes it here too.
    is_users = any(passage.document.user_id for passage in found)
    return {references.PASSAGE_REFERENCE: [passage.pk for passage in found], references.USERS_OWN: is_users}
