import csv
import json

import pytest
from browser import PHONE, scrolls_sideways
from helpers import TEXTS, assert_same_entities
from playwright.sync_api import expect
from servers import PATIENCE, thread_server

pytestmark = pytest.mark.process
expect.set_options(timeout=1000 * PATIENCE)


def find(tab, text):
    tab.fill("#text", text)
    tab.click("text='Find entities' >> nth=-1")
    expect(tab.locator("#working")).to_be_hidden()


def rows(tab):
    return [row.split("\t")[:2] for row in tab.locator("#rows tr").all_inner_texts()]


def download(tab, name):
    with tab.expect_download() as started:
        tab.click(f"text=Download {name}")
    return started.value.path().read_text(encoding="utf-8-sig")


def test_entities_switches_slider_and_downloads(tab, model, ner):
    with thread_server(model) as url:
        tab.goto(url)
        find(tab, TEXTS[0])
        assert ["Symptom", "Numbness in … toes"] in rows(tab) and tab.inner_text("#state") == "4 entities."
        assert (tab.locator(".bar:visible").count(), tab.locator(".gap:visible").count()) == (5, 1)

        tab.get_by_label("Body").uncheck()
        assert (len(rows(tab)), tab.locator(".bar:visible").count()) == (2, 3)
        saved = json.loads(download(tab, "JSON"))
        assert saved["text"] == TEXTS[0]
        assert_same_entities([saved["entities"]], [ner(TEXTS[0], ignore_labels=["Body"])])
        fragments = [row["text"] for row in csv.DictReader(download(tab, "CSV").splitlines())]
        assert fragments == ["Numbness in fingers", "Numbness in", "toes"]

        tab.get_by_label("Threshold").press("End")
        expect(tab.locator("#state")).to_have_text("No entities.")
        tab.click("#reset")
        expect(tab.locator("#state")).to_have_text("2 entities, and 2 hidden.")


def test_any_text_stays_text_and_fits_a_phone(tab, model, ner):
    text = "\n".join(["😀👩‍⚕️ <img src=x onerror=alert(1)> &amp; " + "x" * 90, *TEXTS * 60])
    with thread_server(model) as url:
        tab.set_viewport_size(PHONE)
        tab.goto(url)
        find(tab, text)
        expected = [" … ".join(text[slice(*span)] for span in entity["spans"]) for entity in ner(text)]
        assert [row[1] for row in rows(tab)] == [" ".join(words.split()) for words in expected] != []
        assert tab.locator("img").count() == 0 and not scrolls_sideways(tab)
        tab.locator(".bar").evaluate_all("bars => bars.forEach(bar => bar.remove())")
        assert tab.locator(".line").all_text_contents() == text.split("\n")


def test_with_a_key_and_only_the_keyboard(tab, model):
    with thread_server(model, key="secret") as url:
        tab.goto(url)
        expect(tab.locator("#problem")).to_have_text("This server needs its API key.")
        tab.keyboard.type("secre\n")
        expect(tab.locator("#problem")).to_have_text("That is not the API key.")
        tab.keyboard.type("t\n")
        expect(tab.locator("#text")).to_be_focused()
        tab.keyboard.type(TEXTS[3])
        tab.keyboard.press("Control+Enter")
        expect(tab.locator("#state")).to_have_text("1 entity.")
        for key in ["Tab"] * (3 + model.types.index("LOC")) + ["Space"]:
            tab.keyboard.press(key)
        expect(tab.locator("#state")).to_have_text("No entities, and 1 hidden.")


def test_the_reference_needs_no_network(tab, model):
    with thread_server(model, key="secret") as url:
        tab.set_viewport_size(PHONE)
        tab.goto(f"{url}/docs")
        assert {"POST /", "POST /predict", "Entity"} <= {*tab.locator("h2").all_inner_texts()}
        assert "spans\t[[integer, integer], …]" in tab.inner_text("main") and not scrolls_sideways(tab)


def test_it_shows_that_it_works_and_what_went_wrong(tab, model, watched):
    with thread_server(model, max_body_bytes=100) as url:
        tab.goto(url)
        watched.gate.clear()
        tab.fill("#text", TEXTS[0])
        tab.keyboard.press("Control+Enter")
        expect(tab.locator("#working")).to_be_visible()
        watched.gate.set()
        expect(tab.locator("#result")).to_be_visible()
        for text, cause in [("a" * 100, "--max_body_bytes of 100"), (" ", "Paste or type")]:
            find(tab, text)
            assert cause in tab.inner_text("#problem") and tab.is_hidden("#result")
    find(tab, TEXTS[0])
    assert "does not answer" in tab.inner_text("#problem")
