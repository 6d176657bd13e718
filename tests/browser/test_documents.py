"""Documents and folders in the browser."""

from playwright.sync_api import expect

from chat.documents import extract
from tests.server.test_documents import label_before, new_folder
from tests.server.test_memory import fill, shown
from tests.support import samples
from tests.support.browser import idle, say
from tests.support.client import file_part, sim
from tests.support.processes import until
from tests.support.samples import lines


def picked(name, data):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": data}


def test_a_long_pdf_is_cited_twenty_turns_later_and_the_citation_opens_its_page(user, agent, simulator, visit):
    pages = [lines(f"This is page {number}.", *["The river carries a stone."] * 30) for number in range(1, 101)]
    page = visit(user, f"/?agent={agent}")
    page.set_input_files("#picker", picked("thesis.pdf", samples.drawn_pdf(pages)))
    say(page, "Read this")
    expect(page.locator(".bubble .hint")).to_have_text("The agent reads all of it.")
    fill(user, agent, user.chats()[0]["id"], 20)
    page.reload()

    reply = say(page, "Where?" + sim(text=f"هذا في الملف [{label_before('This is page 73.', simulator)}]."))
    reply.get_by_role("link", name="p. 73").click()
    expect(page.locator("#source .cited")).to_contain_text("This is page 73.")
    assert page.locator("#source").bounding_box()["x"] >= sum(map(reply.bounding_box().get, ("x", "width")))
    page.locator("#source").get_by_role("link", name="Later").click()
    expect(page.locator("#source")).to_contain_text("This is page 74.")
    page.keyboard.press("Escape")
    expect(page.locator("#source")).to_be_hidden()


def test_a_folder_is_made_filled_chatted_in_searched_and_deleted(user, simulator, visit):
    page = visit(user)
    page.get_by_role("button", name="New folder").click()
    page.fill("#folder-name", "Thesis")
    page.keyboard.press("Enter")
    page.wait_for_url("/folders/*")
    address = page.url
    page.set_input_files("#upload", [picked("notes.txt", b"The boiler resets."), picked("photo.png", samples.image())])
    expect(page.locator("#documents").get_by_role("link")).to_have_text("notes.txt")
    expect(page.locator("#refusals")).to_contain_text("photo.png is an image")
    page.get_by_label("Instructions", exact=True).fill("CITE PAGES")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#instructions output")).to_have_text("Saved.")

    page.get_by_role("link", name="New chat in this folder").click()
    expect(page.locator("#shelf")).to_have_text("Thesis Documents that the agent reads whole: 1.")
    say(page, "hello")
    assert all(text in shown(simulator) for text in ("CITE PAGES", "boiler"))
    expect(page.locator("[data-folder] [aria-current]")).to_be_visible()
    page.keyboard.press("Control+k")
    page.keyboard.type("boilers")
    page.locator("#results").get_by_role("link", name="notes.txt").click()
    expect(page.locator(".place mark")).to_have_text("boiler")

    page.goto(address)
    page.get_by_role("button", name="Delete the folder").click()
    page.locator("#confirm").get_by_role("button", name="Delete").click()
    page.wait_for_url("/")
    expect(page.locator("#chats a")).to_have_text(["hello"])


def test_a_chat_moves_in_and_out_of_a_folder_by_dragging_and_by_its_menu(user, agent, visit):
    folder = new_folder(user)
    user.say(agent, "other", "another")
    user.say(agent, "c", "hello")
    page = visit(user, "/chat/c")
    page.wait_for_load_state("networkidle")
    row, inside = page.locator("[data-chat=c]").first, page.locator("[data-folder] [data-chat=c]")
    row.locator("a").drag_to(page.locator("[data-folder] summary"))
    expect(inside).to_be_visible()
    expect(page.locator("#shelf")).to_have_text("Thesis")
    row.locator("a").drag_to(page.locator("#chats h2"))
    expect(inside).to_have_count(0)

    for choice, key in (("Thesis", folder), ("No folder", None)):
        row.get_by_role("button").click()
        page.get_by_role("button", name="Move to a folder").click()
        page.locator("#folder").get_by_role("button", name=choice).click()
        expect(inside).to_have_count(1 if key else 0)
        assert user.do("GET", "/chats/c")["folder"] == key


def test_an_edit_removes_and_adds_files_and_an_image_opens_in_a_viewer(user, agent, simulator, visit):
    user.say(agent, "c", "look", files=[file_part("old.txt", b"OLD FILE"), file_part("teal.png", samples.image())])
    page = visit(user, "/chat/c")
    page.get_by_role("img", name="teal.png").click()
    expect(page.locator("#picture img")).to_be_visible()
    page.keyboard.press("Escape")

    page.get_by_role("button", name="Edit").click()
    page.locator(".editor li", has_text="old.txt").get_by_role("button").click()
    page.set_input_files(".editor input", picked("new.txt", b"NEW FILE"))
    page.locator(".editor").get_by_role("button", name="Send").click()
    expect(page.locator(".branches")).to_contain_text("2/2")
    idle(page)
    until(lambda: len(simulator.calls()) == 2, "the second call")
    assert [text in shown(simulator) for text in ("OLD FILE", "NEW FILE", "image/png")] == [False, True, True]


def test_staff_give_an_agent_a_document_in_the_admin(staff, user, agent, server, simulator, visit):
    ((agent_id,),) = server.sql(f"SELECT id FROM ai_endpoints WHERE slug = '{agent}'")
    page = visit(staff, f"/admin/memory/agent/{agent_id}/change/")
    page.get_by_role("link", name="Documents").click()
    page.set_input_files("[name=file]", picked("handbook.txt", b"NEEDLE"))
    page.get_by_role("button", name="Add", exact=True).click()
    expect(page.locator("#content table")).to_contain_text("The agent reads all of it.")
    user.say(agent, "c", "hello")
    assert "NEEDLE" in shown(simulator)


def test_arabic_that_a_browser_printed_is_read_in_its_order(server, visit):
    written = ["أرسل ملف Word 365 قبل الظهر", "السعر ٢٥٠ (بعد الخصم)، والضريبة 16%.", "ولد عام 1987 في مدينة عمان."]
    mixed = "The words كتاب جميل mean a nice book."
    row = "<table dir=rtl cellpadding=9><tr><td>قلم<td>12<td>350</table>"
    page = visit(server, "about:blank", signed_in=False)
    page.set_content("".join(f"<p dir=rtl>{line}</p>" for line in written) + f"<p>{mixed}</p>{row}")
    assert extract.read(page.pdf(), "")["pages"][0].splitlines() == [*written, mixed, "قلم 12 350"]
