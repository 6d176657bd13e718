"""Files as people bring them, made on the spot."""

import io
import random
import zipfile

import docx
import pypdf
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from PIL import Image
from pypdf.generic import DictionaryObject, NameObject, StreamObject

from tests.support.client import fresh


def chatgpt_chat(title, texts, began=1.7e9, **fields):
    """Turns alternate, beginning with the user's."""
    mapping, parent = {"root": {"id": "root", "parent": None, "message": None}}, "root"
    for n, text in enumerate(texts):
        message = {"author": {"role": ("user", "assistant")[n % 2]}, "create_time": began + n}
        message["content"] = {"content_type": "text", "parts": [text]}
        mapping[f"n{n}"], parent = {"id": f"n{n}", "parent": parent, "message": message}, f"n{n}"
    times = {"create_time": began, "update_time": began + len(texts)}
    return {"id": fresh(), "title": title, "mapping": mapping, "current_node": parent} | times | fields


def filler(count):
    """Lines of made-up words, which are the same for the same count."""
    chance = random.Random(count)
    return [" ".join(f"w{chance.randrange(5000)}" for _ in range(12)) for _ in range(count)]


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def image(size=(64, 48), kind="PNG", mode="RGB"):
    Image.new(mode, size, "teal" if mode == "RGB" else 0).save(buffer := io.BytesIO(), kind)
    return buffer.getvalue()


def pdf(text="", password="", pages=1):
    writer = pypdf.PdfWriter()
    for _ in range(pages):
        page = writer.add_blank_page(300, 200)
    if text:
        names = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
        font = DictionaryObject({NameObject(key): NameObject(value) for key, value in names.items()})
        page[NameObject("/Resources")] = DictionaryObject(
            {NameObject("/Font"): DictionaryObject({NameObject("/F"): font})}
        )
        content = StreamObject()
        content.set_data(f"BT /F 12 Tf 20 100 Td ({text}) Tj ET".encode())
        page.replace_contents(content)
    if password:
        writer.encrypt(password)
    writer.write(buffer := io.BytesIO())
    return buffer.getvalue()


def drawn_pdf(pages, fields=()):
    """Each page is a PDF's own drawing commands, or an image. `fields` go on the first."""
    writer = pypdf.PdfWriter()
    names = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    font = DictionaryObject({NameObject(key): NameObject(value) for key, value in names.items()})
    for commands in pages:
        if isinstance(commands, Image.Image):
            commands.save(scan := io.BytesIO(), "PDF")
            page = writer.add_page(pypdf.PdfReader(scan).pages[0])
            commands = page.get_contents().get_data().decode() + " BT /F 6 Tf 5 5 Td (Scanned by an app) Tj ET"
        else:
            page = writer.add_blank_page(600, 800)
        page[NameObject("/Resources")][NameObject("/Font")] = DictionaryObject({NameObject("/F"): font})
        (content := StreamObject()).set_data(commands.encode())
        page.replace_contents(content)
    for field in fields:
        writer.add_annotation(0, {"/Type": "/Annot", "/Subtype": "/Widget"} | field)
    writer.write(buffer := io.BytesIO())
    return buffer.getvalue()


def lines(*texts):
    return "BT /F 10 Tf 14 TL 40 780 Td " + " ".join(f"({text}) '" for text in texts) + " ET"


def scan():
    return Image.new("RGB", (600, 800), "beige")


def word(paragraph, cells):
    document = docx.Document()
    # As a tracked insertion, which python-docx's own text would skip.
    inserted = parse_xml(f"<w:ins {nsdecls('w')}><w:r><w:t>{paragraph}</w:t></w:r></w:ins>")
    document.add_paragraph()._p.append(inserted)
    for cell, text in zip(document.add_table(1, len(cells)).rows[0].cells, cells, strict=True):
        cell.text = text
    document.save(buffer := io.BytesIO())
    return buffer.getvalue()
