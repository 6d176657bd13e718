"""What the model gets from files as people have them."""

import base64
import io
import json
import random
import sys
from datetime import date, datetime

import docx
import pptx
import pytest
import xlsxwriter
from docx.oxml import OxmlElement
from PIL import Image
from pptx.chart.data import CategoryChartData

from chat.documents import extract
from chat.documents.readers.found import Unreadable
from memory import splitting
from tests.support import samples
from tests.support.samples import lines, zipped

WORD = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" xmlns:m="m" xmlns:mc="mc"'
OPEN = 'xmlns:o="o" xmlns:t="t" xmlns:s="s" xmlns:b="b"'


def extracted(save):
    save(file := io.BytesIO())
    return extract.read(file.getvalue(), "")


def word_text(body, **parts):
    files = {f"word/{name}.xml": f"<w:root {WORD}>{xml}</w:root>" for name, xml in (parts | {"document": body}).items()}
    return extract.read(zipped(files | {"[Content_Types].xml": ""}), "")["text"]


def run(text, look=""):
    return f"<w:r><w:rPr>{look}</w:rPr><w:t>{text}</w:t></w:r>"


def paragraph(*runs, look=""):
    return f"<w:p><w:pPr>{look}</w:pPr>{''.join(runs)}</w:p>"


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
            io.BytesIO(
                base64.b64decode(
                    extracted(lambda file, m=mode: stripes.convert(m).save(file, "PNG"))["picture"]["data"]
                )
            )
        )
        for mode in ("1", "P", "L")
    ]
    assert [round(image.getpixel((700, 2))[0] / 32) for image in scaled] == [4, 4, 4]


def test_words_powers_struck_text_and_equations_keep_their_meaning():
    power, old = run("6", '<w:vertAlign w:val="superscript"/>'), run("30", "<w:strike/>")
    kept = run(" 40", '<w:strike w:val="0"/>')
    half = "<m:f><m:num><m:r><m:t>1</m:t></m:r></m:num><m:den><m:r><m:t>2</m:t></m:r></m:den></m:f>"
    root = f"<m:oMath><m:rad><m:deg><m:r><m:t>3</m:t></m:r></m:deg><m:e>{half}</m:e></m:rad></m:oMath>"
    body = (
        paragraph(run("10"), power) + paragraph(old, kept, run("unseen", "<w:vanish/>")) + paragraph(run("x ="), root)
    )
    assert word_text(body) == "10^(6)\n~~30~~ 40\nx = root(3, (1)/(2))"


def test_words_notes_comments_headers_and_text_boxes_stand_apart():
    box = f"<w:txbxContent>{paragraph(run('Boxed'))}</w:txbxContent>"
    marks = '<w:r><w:footnoteReference w:id="7"/></w:r><w:r><w:commentReference w:id="0"/></w:r>'
    text = word_text(
        paragraph(run("Rent"), f"<w:r><mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback></w:r>", marks),
        footnotes=f'<w:footnote w:id="7">{paragraph(run("Without water"))}</w:footnote>',
        comments=f'<w:comment w:id="0" w:author="Ines">{paragraph(run("Too high"))}</w:comment>',
        header1=paragraph(run("Draft")),
        header2=paragraph(run("Draft")),
    )
    assert text.splitlines() == [
        "(Header: Draft)",
        "",
        "Rent (footnote 1) (comment 1)",
        "(Text box: Boxed)",
        "(Footnote 1: Without water)",
        "(Comment 1, by Ines: Too high)",
    ]


def test_words_clauses_are_numbered_as_it_shows_them():
    def level(depth, style, text):
        return f'<w:lvl w:ilvl="{depth}"><w:numFmt w:val="{style}"/><w:lvlText w:val="{text}"/></w:lvl>'

    def item(depth, list_id=1):
        return paragraph(run("x"), look=f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{list_id}"/></w:numPr>')

    levels = level(0, "upperRoman", "%1.") + level(1, "lowerLetter", "%1(%2)")
    kind = '<w:abstractNumId w:val="0"/>'
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="9"/></w:lvlOverride>'
    numbering = f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>'
    numbering += f'<w:num w:numId="1">{kind}</w:num><w:num w:numId="2">{kind}{restart}</w:num>'
    styles = '<w:style w:styleId="Clause"><w:pPr><w:numPr><w:numId w:val="1"/></w:numPr></w:pPr></w:style>'
    by_style = paragraph(run("x"), look='<w:pStyle w:val="Clause"/>')
    body = item(0) + item(1) + item(1) + by_style + item(1) + item(0, list_id=0) + item(0, 2) + item(0, 2)
    labels = word_text(body, numbering=numbering, styles=styles).split()
    assert [label for label in labels if label != "x"] == ["I.", "I(a)", "I(b)", "II.", "II(a)", "IX.", "X."]


def test_words_merged_and_empty_cells_keep_the_columns_in_place():
    table = (document := docx.Document()).add_table(3, 3)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "wide"
    table.cell(1, 0).merge(table.cell(2, 0)).text = "tall"
    table.cell(0, 2).text = table.cell(2, 2).text = "a|b"
    assert extracted(document.save)["text"].splitlines() == [r"wide | wide | a\|b", "tall |  | ", r"tall |  | a\|b"]


def test_a_spreadsheet_has_every_sheet_by_name_and_dates_as_dates():
    def save(file):
        with xlsxwriter.Workbook(file, {"default_date_format": "dd/mm/yy"}) as book:
            book.add_worksheet("Marks").write_row(2, 0, ["Ines", None, date(2026, 3, 9), 17, 0.1 + 0.2])
            book.add_worksheet("Later").write_row(0, 0, [datetime(2026, 3, 9, 8, 30), 10**14])

    assert extracted(save)["text"].splitlines() == [
        "# Sheet: Marks",
        "Row 3: Ines |  | 2026-03-09 | 17 | 0.3",
        "",
        "# Sheet: Later",
        "Row 1: 2026-03-09 08:30:00 | 100000000000000",
    ]


def test_a_formula_that_was_never_worked_out_is_told():
    def save(file):
        with xlsxwriter.Workbook(file) as book:
            (sheet := book.add_worksheet()).write(0, 0, 5)
            sheet.write_formula(0, 1, "=A1*2", value="")

    assert extracted(save)["gaps"]["formulas"] is True


def test_slides_are_pages_with_their_tables_charts_and_notes():
    deck = pptx.Presentation()
    deck.slides.add_slide(deck.slide_layouts[6])
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    slide.shapes.title.text = "Acids"
    table = slide.shapes.add_table(1, 3, 0, 2_000_000, 900, 900).table
    table.cell(0, 0).merge(table.cell(0, 1))
    table.cell(0, 0).text, table.cell(0, 2).text = "weak", "strong"
    (data := CategoryChartData()).categories = ["May", "June"]
    data.add_series("Rain", (3, 4))
    slide.shapes.add_chart(pptx.enum.chart.XL_CHART_TYPE.LINE, 0, 3_000_000, 900, 900, data)
    slide.notes_slide.notes_text_frame.text = "Goggles"
    expected = "Acids\nweak | weak | strong\n(Chart)\nRain\nMay | June\n3 | 4\n(Speaker's notes: Goggles)"
    assert extracted(deck.save)["pages"] == ["", expected]


def test_a_slides_equation_is_read():
    slide = (deck := pptx.Presentation()).slides.add_slide(deck.slide_layouts[5])
    root = (
        '<a14:m xmlns:a14="a" xmlns:m="m"><m:oMath><m:rad><m:e><m:r><m:t>81</m:t></m:r></m:e></m:rad></m:oMath></a14:m>'
    )
    slide.shapes.title.text_frame.paragraphs[0]._p.append(pptx.oxml.parse_xml(root))
    assert extracted(deck.save)["pages"] == ["sqrt(81)"]


def test_a_libreoffice_text_keeps_its_numbers_notes_and_columns():
    looks = '<s:style s:name="up"><s:text-properties s:text-position="super 58%"/></s:style>'
    looks += '<t:list-style s:name="L"><t:number t:level="1" s:num-format="a" s:num-suffix=")"/></t:list-style>'
    note = "<t:note><t:note-citation>1</t:note-citation><t:note-body><t:p>Or so</t:p></t:note-body></t:note>"
    items = "<t:list-item><t:p>x</t:p></t:list-item>" * 2
    cells = '<b:table-cell b:number-columns-spanned="2"><t:p>wide</t:p></b:table-cell><b:covered-table-cell/>'
    body = f'<t:p>10<t:span t:style-name="up">6</t:span>{note}</t:p> <t:list t:style-name="L">{items}</t:list>'
    body += f"<b:table><b:table-row>{cells}<b:table-cell><t:p>end</t:p></b:table-cell></b:table-row></b:table>"
    files = {
        "mimetype": f"{extract.OPEN_DOCUMENT}text",
        "content.xml": f"<o:c {OPEN}>{looks}<o:body>{body}</o:body></o:c>",
    }
    assert extract.read(zipped(files), "")["text"] == "10^(6) (Note: Or so) \na) x\nb) x\nwide | wide | end"


PAGE = """<!DOCTYPE html><html><head><style>p {}</style><script>alert(1)</script></head><body><h1>Caf&eacute;</h1>
<p>10<sup>6</sup> <s>old</s><img src="data:image/png;base64,AAAA"></p><p><math><mfrac><mn>1</mn><mn>2</mn></mfrac></math></p>
<table><tr><td rowspan=2>tall<td colspan=2>wide<tr><td>a<td>b</table></body></html>"""


@pytest.mark.parametrize("kind", ["html", "epub"])
def test_a_web_page_or_a_book_is_read_as_it_is_shown(kind):
    book = {
        "META-INF/container.xml": '<c><rootfile full-path="book/all.opf"/></c>',
        "book/all.opf": '<p><item id="a" href="a%20b.xhtml"/><itemref idref="a"/></p>',
        "book/a b.xhtml": PAGE,
    }
    found = extract.read(zipped(book) if kind == "epub" else PAGE.encode(), "")
    shown = ["# Café", "10^(6) ~~old~~", "(1)/(2)", "tall | wide | wide", "tall | a | b"]
    assert (list(filter(None, found["text"].splitlines())), found["gaps"]) == (shown, {"pictures": 1})


def test_a_notebook_is_its_cells_and_their_text_and_other_json_stays_as_it_is():
    outputs = [{"data": {"image/png": "AAAA", "text/plain": ["<Figure>"]}}, {"traceback": ["\x1b[31mOops\x1b[0m"]}]
    cells = [{"cell_type": "code", "source": ["a = 1\n", "plot()"], "outputs": outputs}]
    found = extract.read(json.dumps({"cells": cells, "nbformat": 4}).encode(), "")
    assert (found["text"], found["gaps"]) == (
        "```\na = 1\nplot()\n```\n\nOutput:\n<Figure>\n\nOutput:\nOops",
        {"pictures": 1},
    )
    assert extract.read(b'{"nbformat": 4}', "")["text"] == '{"nbformat": 4}'


@pytest.mark.parametrize(
    ("text", "encoding", "told"),
    [
        (
            "".join(f"{n};John Smith;London\n" for n in range(12_000)) + "Zoé Marès;Orléans;12 €\n" * 20,
            "cp1252",
            "windows-1252",
        ),
        ("الاسم,المدينة\nنور الهدى,عمان في الأردن\n", "cp1256", "windows-1256"),
        ("name\tcity\nنور\tZürich\n", "utf-16", "utf-16"),
        ("نور,Zürich\n", "utf-8-sig", ""),
        ("\x1b[31mred\x1b[0m\x07\x01\n", "utf-8", ""),
    ],
    ids=lambda value: value[:12],
)
def test_text_is_read_in_the_encoding_that_it_was_saved_in(text, encoding, told):
    found = extract.read(text.replace("\n", "\r\n").encode(encoding), "")
    assert (found["text"], found["encoding"]) == (text, told)


def test_a_pdfs_form_has_its_values_beside_their_labels():
    fields = [
        {"/FT": "/Tx", "/T": "f1", "/V": "Ines", "/Rect": [100, 762, 300, 776]},
        {"/FT": "/Btn", "/T": "f2", "/AS": "/Yes", "/Rect": [20, 748, 32, 760]},
        {"/FT": "/Tx", "/T": "city", "/V": "Amman", "/Rect": [100, 100, 300, 120]},
    ]
    found = extract.read(samples.drawn_pdf([lines("Name:", "Member")], fields), "")
    assert found["pages"] == ["Name: Ines\nMember [ticked]\ncity: Amman"]


def test_a_pdfs_scans_become_images_up_to_a_count_and_a_stamp_is_not_their_text():
    found = extract.read(samples.drawn_pdf([lines("Cover"), *[samples.scan()] * 21, ""]), "")
    assert found["gaps"]["scans"] == list(range(2, 23))
    assert list(found["scans"]) == [str(page) for page in range(2, 22)]


def test_a_power_in_a_pdf_is_not_one_more_digit():
    page = "BT /F 12 Tf 40 700 Td (p2 is 10) Tj /F 8 Tf 5 Ts (6) Tj /F 12 Tf 0 Ts ( or 106) Tj ET"
    assert extract.read(samples.drawn_pdf([page]), "")["pages"][0].split() == ["p2", "is", "10⁶", "or", "106"]


def test_a_heic_photo_is_refused_by_name_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(Unreadable, match="heic"):
        extract.read(b"\0\0\0\x18ftypheic" + bytes(99), "")


@pytest.mark.parametrize("seed", range(20))
def test_passages_are_short_and_join_into_the_text(seed):
    chance = random.Random(seed)
    pieces = chance.sample(["word ", "x" * 900, ". ", "\n", "\n\n", "北京"], k=3)
    text = "".join(chance.choices(pieces, k=chance.randrange(3000)))
    passages = splitting.passages(text)
    assert "".join(passages) == text
    assert all(splitting.TARGET <= len(passage) <= splitting.MOST for passage in passages[:-1])


def test_a_cell_keeps_what_it_shows_beyond_its_value():
    def save(file):
        with xlsxwriter.Workbook(file) as book:
            sheet = book.add_worksheet()
            for column, (value, code) in enumerate([(0.15, "0%"), (501, "00000"), (12.5, "#,##0.00 €")]):
                sheet.write(0, column, value, book.add_format({"num_format": code}))
            sheet.write_formula(1, 0, "=1/0", value="#DIV/0!")
            sheet.write_rich_string(1, 1, "10", book.add_format({"font_script": 1}), "6")
            sheet.merge_range(2, 0, 3, 0, "North")
            sheet.write_comment(0, 0, "A guess")

    rows = ["Row 1: 15% (Comment: A guess) | 00501 | 12.5 €", "Row 2: #DIV/0! | 10^(6)", "Row 3: North", "Row 4: North"]
    assert extracted(save)["text"].splitlines()[1:] == rows


def test_a_libreoffice_sheet_has_its_dates_as_dates_and_the_rest_as_shown():
    cells = '<b:table-cell o:date-value="2026-03-09"><t:p>3/9/26</t:p></b:table-cell><b:table-cell/>'
    cells += '<b:table-cell o:value="0.15"><t:p>15%</t:p></b:table-cell><b:table-cell b:number-columns-repeated="999"/>'
    rows = f'<b:table-row b:number-rows-repeated="4"><b:table-cell/></b:table-row><b:table-row>{cells}</b:table-row>'
    content = (
        f'<o:c {OPEN}><o:body><o:spreadsheet><b:table b:name="Marks">{rows}</b:table></o:spreadsheet></o:body></o:c>'
    )
    found = extract.read(zipped({"mimetype": f"{extract.OPEN_DOCUMENT}spreadsheet", "content.xml": content}), "")
    assert found["text"] == "# Sheet: Marks\nRow 5: 2026-03-09 |  | 15%"


def test_words_symbol_font_and_a_power_in_two_runs():
    up = '<w:vertAlign w:val="superscript"/>'
    body = paragraph(run("5 "), run("m", '<w:rFonts w:ascii="Symbol"/>'), run("g, 10"), run("1", up), run("2", up))
    assert word_text(body) == "5 μg, 10^(12)"


def test_a_pages_lists_forms_and_roots_read_as_they_are_shown():
    page = """<html><ol type=a><li>x<li value=7>y</ol><p><input type=checkbox checked>Gold<span hidden>9</span>
        <select><option>A<option selected>B</select></p><math><mroot><mn>27</mn><mn>3</mn></mroot></math>"""
    assert extract.read(page.encode(), "")["text"].split() == ["a.", "x", "g.", "y", "☑", "Gold", "B", "root(3,", "27)"]


def test_a_tick_goes_to_the_label_before_it_where_the_labels_come_first():
    fields = [
        {"/FT": "/Btn", "/AS": state, "/Rect": [x, 764, x + 10, 774]} for x, state in ((80, "/Yes"), (190, "/Off"))
    ]
    page = "BT /F 10 Tf 40 766 Td (Smoker) Tj 110 0 Td (Diabetic) Tj ET"
    assert extract.read(samples.drawn_pdf([page], fields), "")["pages"] == ["Smoker [ticked] Diabetic [not ticked]"]


def test_a_fax_has_all_its_pages():
    found = extracted(lambda file: samples.scan().save(file, "TIFF", save_all=True, append_images=[samples.scan()]))
    assert list(found["scans"]) == ["1", "2"]


def test_a_word_file_of_endless_empty_paragraphs_is_too_heavy_and_not_damaged():
    body = f"<w:document {WORD}><w:body>{'<w:p/>' * 2_100_000}</w:body></w:document>"
    with pytest.raises(Unreadable, match="heavy"):
        extract.read(zipped({"word/document.xml": body, "[Content_Types].xml": ""}), "")
