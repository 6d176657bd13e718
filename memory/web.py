"""What the web has given a reply: its sources, and the labels by which the reply cites them.

A label is made from its address, so calls that run side by side, or in other turns, agree on it without being told.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator

from memory import parts, tool_calls
from memory.parts import Kind, Part
from memory.values import Json, clean

WEB_SEARCH = "web_search"
READ_PAGE = "read_page"
LABEL = r"w[0-9a-f]{6}"
ADDRESS_CHARACTERS = 2000
TITLE_CHARACTERS = 200
NO_LONGER_SHOWN = "(No longer shown. Read the page again if you need it.)"

# In a part's replay data: a provider's own blocks, which go back to it exactly as they came.
AS_SENT = "asSent"
OPENS = "opens"  # the id of the search that they begin,
CLOSES = "closes"  # or of which they are the result

_ADDRESS = re.compile(
    r"https?://[^\s/?#\\@\[\]]+(?:[/?#][^\s]*)?|https?://\[[0-9a-f:.]+\](?::\d+)?(?:[/?#][^\s]*)?", re.I
)


def is_address(url: object) -> bool:
    """Say whether this may be linked to and opened: http or https, with no password."""
    return isinstance(url, str) and len(url) <= ADDRESS_CHARACTERS and bool(_ADDRESS.fullmatch(url))


def label_of(url: str) -> str:
    return f"w{hashlib.blake2b(url.encode(errors='replace'), digest_size=3).hexdigest()}"


def source(url: str, title: object = "", **more: object) -> Json:
    """Describe a page, as the model is told of it."""
    url = clean(url)
    one_line = " ".join(clean(title).split()) if isinstance(title, str) else ""
    return {"label": f"[{label_of(url)}]", "url": url, "title": one_line[:TITLE_CHARACTERS], **more}


def as_part(url: str, title: str) -> Part:
    page = source(url, title)
    return {
        "type": Kind.WEB_SOURCE.value,
        "sourceId": label_of(page["url"]),
        "url": page["url"],
        "title": page["title"],
    }


def is_call(part: Part) -> bool:
    return parts.is_tool(part) and tool_calls.name_of(part) in (WEB_SEARCH, READ_PAGE)


def has_sources(call: Part) -> bool:
    """A site's own tool may have one of these names, but its result has another shape."""
    output = call.get("output")
    listed = output.get("sources") if isinstance(output, dict) and is_call(call) else None
    return isinstance(listed, list) and all(map(_is_source, listed))


def sources_of(call: Part) -> list[Json]:
    return list(call["output"]["sources"]) if has_sources(call) else []


def listed_in(reply: list[Part]) -> list[Part]:
    """Return its `source-url` parts. An operator's own program may have stored some, so none is taken on trust."""
    given = parts.of_kind(reply, Kind.WEB_SOURCE)
    return [as_part(part["url"], part.get("title", "")) for part in given if is_address(part.get("url"))]


def missing_from(reply: list[Part], earlier: Iterable[Part]) -> list[Part]:
    """Return a `source-url` part for each page that the reply cites or has read, and has no such part for.

    One that has done neither gets all that it found.
    """
    found = list(_sources_in(reply))
    known = {label_of(page["url"]): page for page in (*_sources_in(earlier), *found)}
    if not known:
        return []
    cited = [known[label] for label in re.findall(LABEL, parts.text_of(reply)) if label in known]
    read = list(_sources_in(call for call in reply if is_call(call) and tool_calls.name_of(call) == READ_PAGE))
    listed = {part["url"] for part in listed_in(reply)}
    wanted = cited + read if cited or read or listed else found
    titles = {page["url"]: page["title"] for page in wanted if page["url"] not in listed}
    return [as_part(url, title) for url, title in titles.items()]


def is_own_search(part: Part) -> bool:
    """Say whether this holds a block of a provider's own search."""
    replay = parts.replay_data(part)
    return replay is not None and AS_SENT in replay["data"] and parts.kind_of(part) is Kind.REASONING


def without_pages(reply: list[Part]) -> list[Part]:
    """Return a reply with only the addresses of what it read. One that has not used the web stays as it is."""
    if not any(map(has_sources, reply)):
        return reply
    # Signatures go too, since they hold only after the very text that came before them.
    return [_without_text(part) if has_sources(part) else parts.without_replay_data(part) for part in reply]


def _without_text(call: Part) -> Part:
    pages = [page | {"text": NO_LONGER_SHOWN} if "text" in page else page for page in sources_of(call)]
    return parts.without_replay_data(call) | {"output": {"sources": pages}}


def without_unanswered(reply: list[Part]) -> list[Part]:
    """Leave out each search that the provider began and never ended, which it would refuse to be sent."""
    replayed = {index: replay["data"] for index, part in enumerate(reply) if (replay := parts.replay_data(part))}
    closed = {data[CLOSES] for data in replayed.values() if CLOSES in data}
    unanswered = {index for index, data in replayed.items() if OPENS in data and data[OPENS] not in closed}
    return [part for index, part in enumerate(reply) if index not in unanswered] if unanswered else reply


def _sources_in(content: Iterable[Part]) -> Iterator[Json]:
    for part in content:
        if "output" in part:
            yield from sources_of(part)


def _is_source(page: object) -> bool:
    if not (isinstance(page, dict) and is_address(page.get("url")) and isinstance(page.get("title"), str)):
        return False
    return bool(page.get("label") == f"[{label_of(page['url'])}]")
