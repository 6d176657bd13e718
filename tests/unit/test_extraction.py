"""What the model gets from awkward files."""

import base64
import io
import json
import subprocess
import sys

import docx
from docx.oxml import OxmlElement
from PIL import Image


def extracted(save):
    save(file := io.BytesIO())
    return json.loads(subprocess.check_output([sys.executable, "-m", "chat.documents.extract"], input=file.getvalue()))


def test_words_special_hyphens_and_breaks_keep_their_neighbours_apart():
    run = (document := docx.Document()).add_paragraph().add_run()
    for text, element in [("10", "w:noBreakHyphen"), ("15 mg", "w:cr"), ("daily", "w:ptab")]:
        run.add_text(text)
        run._r.append(OxmlElement(element))
    run.add_text("with food")
    assert extracted(document.save)["text"] == "10-15 mg\ndaily\twith food"


def test_a_black_and_white_scan_is_scaled_like_a_grey_one():
    stripes = Image.frombytes("1", (3136, 8), b"\xaa" * 3136)
    scaled = [
        Image.open(
            io.BytesIO(base64.b64decode(extracted(lambda file, m=mode: stripes.convert(m).save(file, "PNG"))["image"]))
        )
        for mode in ("1", "P", "L")
    ]
    assert [round(image.getpixel((700, 2))[0] / 32) for image in scaled] == [4, 4, 4]
