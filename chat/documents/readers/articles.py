"""The main text of a web page, without its menus and footers, as Markdown with whole links."""

import re
from typing import Any

import lxml.html
import trafilatura
from trafilatura.utils import decode_file

from chat.documents.readers.found import Found, Unreadable

OTHER_LINKS = 60
LINK_CHARACTERS = 100

# Browsers read on past these, and lxml does not.
_STUMBLING_BLOCKS = re.compile(r"</(?:body|html)\s*>|[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", re.I)
_LINKS_OUTSIDE_MENUS = "//a[@href][not(ancestor::nav or ancestor::header or ancestor::footer or ancestor::aside)]"


def read(data: bytes, url: str) -> Found:
    html = _STUMBLING_BLOCKS.sub("", decode_file(data))
    if not html.strip():
        raise Unreadable("empty")
    # Parsed here, since trafilatura takes a page that has no <html> tag for none, and ends at a deep one.
    page = lxml.html.document_fromstring(html.encode(), lxml.html.HTMLParser(encoding="utf-8", huge_tree=True))
    page.resolve_base_href(handle_failures="discard")
    page.make_links_absolute(url, resolve_base_href=False, handle_failures="discard")
    page.rewrite_links(lambda link: link.replace(" ", "%20"), resolve_base_href=False)
    title = page.findtext(".//title") or ""
    links = _links_in(page, url)
    text = trafilatura.extract(page, url=url, output_format="markdown", include_links=True, favor_recall=True) or ""
    # It takes a list of links for a menu, even where that is all that the page is for.
    written = set(re.findall(r"\]\((\S+)\)", text))
    others = [f"- [{words}]({link})" for link, words in links.items() if link not in written][:OTHER_LINKS]
    return {
        "media_type": "text/plain",
        "title": title,
        "text": "\n".join([text, "\nOther links:", *others]) if others else text,
    }


def _links_in(page: Any, url: str) -> dict[str, str]:
    """Return the words of each link that leads to another page."""
    links = {each.get("href"): " ".join(each.text_content().split()) for each in page.xpath(_LINKS_OUTSIDE_MENUS)}
    leading_away = (link for link in links if link.startswith("http") and link.partition("#")[0] != url)
    return {link: links[link][:LINK_CHARACTERS] for link in leading_away if links[link]}
