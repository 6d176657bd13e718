"""The main text of a web page, without its menus and footers, as Markdown with whole links."""

import lxml.html
import trafilatura
from trafilatura.utils import decode_file

from chat.documents.readers.found import Found, Unreadable


def read(data: bytes, url: str) -> Found:
    if not data.strip():
        raise Unreadable("empty")
    # Parsed here, since trafilatura takes a page that has no <html> tag for none.
    page = lxml.html.document_fromstring(decode_file(data).encode(), lxml.html.HTMLParser(encoding="utf-8"))
    page.make_links_absolute(url, handle_failures="discard")
    title = page.findtext(".//title") or ""
    text = trafilatura.extract(page, url=url, output_format="markdown", include_links=True, favor_recall=True)
    return {"media_type": "text/plain", "title": title, "text": text or ""}
