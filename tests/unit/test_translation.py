import ast
import gettext
import io
import re

from babel.messages.extract import extract
from babel.messages.pofile import read_po
from django.utils.translation import templatize

from tests.support.processes import ROOT

FOLDER = ROOT / "config/locale/ar/LC_MESSAGES"


def phrases_in_use():
    python = [path.read_text() for package in ("chat", "memory", "config") for path in (ROOT / package).rglob("*.py")]
    templates = [re.sub(r"(?m)^\s+", "", templatize(path.read_text())) for path in (ROOT / "templates").rglob("*.html")]
    keywords = dict.fromkeys(["_", "gettext", "gettext_lazy", "gettext_noop"])
    return {
        found[1] for source in python + templates for found in extract("python", io.BytesIO(source.encode()), keywords)
    }


def test_no_phrase_is_inside_an_f_string_where_gettext_would_miss_it():
    trees = [ast.parse(path.read_text()) for path in (ROOT / "chat").rglob("*.py")]
    strings = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.FormattedValue)]
    assert [code for code in map(ast.unparse, strings) if re.search(r"\b_\(", code)] == []


def test_every_phrase_is_translated_and_compiled():
    with (FOLDER / "django.po").open("rb") as source, (FOLDER / "django.mo").open("rb") as compiled:
        written, shipped = {m.id: m.string for m in read_po(source) if m.id}, gettext.GNUTranslations(compiled)
    assert written.keys() == phrases_in_use()
    for english, arabic in written.items():
        assert re.search("[\u0600-\u06ff]", arabic)
        assert shipped.gettext(english) == arabic
        assert sorted(re.findall(r"%\(\w+\)s|{\w+}", english)) == sorted(re.findall(r"%\(\w+\)s|{\w+}", arabic))
