"""Which addresses an agent may open. These are pure functions.

A model that could make up an address could carry the user's notes out in it. So it only picks among those that it
was given, and what is opened is the address as it was given, never the model's spelling of it.
"""

import re
from collections.abc import Iterable, Iterator
from ipaddress import IPv4Address, IPv6Address, ip_network
from urllib.parse import unquote

from memory import parts, tool_calls, web
from memory.parts import Part

_SCHEME = re.compile(r"https?://", re.I)
_WORD = re.compile(r"[^\s<>\"`|«»“”،؛؟，。]+")
_LINK_TEXT_END = re.compile(r"\]\(")
_BARE_HOST = re.compile(r"[\w-]+(?:\.[\w-]+)+(?::\d+)?(?:[/?#]|$)")
_PUNCTUATION = ".,;:!?]'*_’"

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Python takes these for public: Azure's platform address, and ranges that older versions do not know.
_NOT_PUBLIC = [ip_network(each) for each in ("168.63.129.16/32", "192.0.0.0/24", "192.88.99.0/24", "3fff::/20")]


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        translated = IPv4Address(int(address) & 0xFFFFFFFF) if address in _NAT64 else None
        if inside := address.ipv4_mapped or address.sixtofour or translated:
            return is_public(inside)
        if address not in _GLOBAL_UNICAST:
            return False
    return address.is_global and not address.is_multicast and not any(address in each for each in _NOT_PUBLIC)


def is_listed(host: str, port: int, listed: Iterable[tuple[str, int | None]]) -> bool:
    return any(host == name and only_port in (None, port) for name, only_port in listed)


def given_in(role: str, content: list[Part]) -> Iterator[str]:
    """Yield the addresses that a message gives: those that the user typed, or that a search or a page returned."""
    if role == "user" and not parts.is_copied(content):
        yield from written_in(parts.text_of(content))
    for part in content:
        if tool_calls.is_the_providers(part) and tool_calls.name_of(part) == web.READ_PAGE:
            continue  # the model chose that address itself
        for page in web.sources_of(part):
            yield page["url"]
            yield from written_in(str(page.get("text", "")))  # of a page; a search's lines may echo the model's query


def written_in(text: str) -> Iterator[str]:
    """Yield each address in a text, with or without its scheme, and both with and without the punctuation after it."""
    for word in _WORD.findall(_LINK_TEXT_END.sub(" ", text)):
        scheme = _SCHEME.search(word)
        word = word[scheme.start() :] if scheme else word.lstrip("(['*‘")
        unbracketed = _up_to_a_stray_bracket(word)
        trimmed = unbracketed.rstrip(_PUNCTUATION)
        if len(word) <= web.ADDRESS_CHARACTERS and (scheme or _BARE_HOST.match(trimmed)):
            yield from dict.fromkeys([trimmed, unbracketed])


def pick(asked: str, given: Iterable[str]) -> str | None:
    """Return the given address that the model means, or None if it has made one up."""
    asked = asked.strip()
    sought = _identity(asked)
    for address in given:
        if _identity(address) == sought:
            usual_scheme = "http://" if asked.lower().startswith("http://") else "https://"
            whole = address if _SCHEME.match(address) else usual_scheme + address
            return whole if web.is_address(whole) else None
    return None


def _identity(address: str) -> str:
    """Leave out what models and people write in more than one way."""
    bare = _SCHEME.sub("", address, count=1) if _SCHEME.match(address) else address
    host, _slash, rest = bare.partition("#")[0].partition("/")
    return f"{host.lower().removeprefix('www.')}/{unquote(rest).rstrip('/')}"


def _up_to_a_stray_bracket(word: str) -> str:
    depth = 0
    for bracket in re.finditer(r"[()]", word):
        depth += 1 if bracket[0] == "(" else -1
        if depth < 0:
            return word[: bracket.start()]
    return word
