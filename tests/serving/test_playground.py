import copy
import csv
import json
import os
import re
import subprocess

import pytest
from browser import PHONE, scrolls_sideways
from helpers import TEXTS, assert_same_entities
from playwright.sync_api import expect
from predictions import DOSED
from servers import PATIENCE, thread_server

from hf_w2fgn import write_corpus
from hf_w2fgn.core.documents import read_document
from hf_w2fgn.serving.limits import KEY_VARIABLE
from hf_w2fgn.serving.playground import draw_result, playground_page
from hf_w2fgn.serving.reference import EXAMPLE

pytestmark = pytest.mark.process
expect.set_options(timeout=1000 * PATIENCE)


def find(tab, text):
    tab.fill("#text", text)
    tab.click("text='Find entities' >> nth=-1")
    expect(tab.locator("#working")).to_be_hidden()


def rows(tab):
    return tab.locator("#rows tr").evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.innerText))")


def download(tab, name):
    with tab.expect_download() as started:
        tab.click(f"text=Download {name}")
    assert re.fullmatch(rf"entities-.+\.{name.lower()}", started.value.suggested_filename)
    return started.value.path().read_text(encoding="utf-8-sig")


def test_entities_switches_slider_and_downloads(tab, model, ner):
    with thread_server(model) as url:
        tab.goto(url)
        find(tab, TEXTS[0])
        assert ["Symptom", "Numbness in … toes"] in [row[:2] for row in rows(tab)]
        assert tab.inner_text("#state") == "4 entities."
        assert (tab.locator(".bar:visible").count(), tab.locator(".gap:visible").count()) == (5, 1)

        tab.get_by_label("Body").uncheck()
        assert (len(rows(tab)), tab.locator(".bar:visible").count()) == (2, 3)
        saved = json.loads(download(tab, "JSON"))
        assert saved["text"] == TEXTS[0]
        assert_same_entities([saved["entities"]], [ner(TEXTS[0], ignore_labels=["Body"])])
        mentions = [row["text"] for row in csv.DictReader(download(tab, "CSV").splitlines())]
        assert mentions == ["Numbness in fingers", "Numbness in toes"]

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


def test_the_reference_needs_no_network_and_its_example_runs(tab, model, ner):
    with thread_server(model, key="secret") as url:
        tab.set_viewport_size(PHONE)
        tab.goto(url)
        tab.click("text='the API'")
        variables = os.environ | {KEY_VARIABLE: "secret", "no_proxy": "*"}
        reply = subprocess.run(tab.inner_text("#example"), shell=True, env=variables, capture_output=True, check=True)
        assert_same_entities([json.loads(reply.stdout)], [ner(EXAMPLE["inputs"], **EXAMPLE["parameters"])])
        assert all(tab.locator("section:has(#Parameters) td:last-child").all_inner_texts())
        assert {"POST /", "POST /predict (for Label Studio)", "Entity"} <= {*tab.locator("h2").all_inner_texts()}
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
            assert cause in tab.inner_text("#problem") and len(rows(tab)) == 4 and tab.is_disabled("#csv")
    find(tab, TEXTS[0])
    assert "does not answer" in tab.inner_text("#problem")
    assert "no longer answers" in tab.inner_text("#state") and len(rows(tab)) == 4 and tab.is_disabled("#json")


def test_a_request_can_be_cancelled(tab, model, watched):
    with thread_server(model) as url:
        tab.goto(url)
        find(tab, TEXTS[0])
        watched.gate.clear()
        tab.fill("#text", TEXTS[3])
        tab.keyboard.press("Control+Enter")
        tab.click("#cancel")
        assert tab.inner_text("#state") == "This result is for an earlier text."
        assert tab.is_hidden("#working") and tab.is_hidden("#problem")
        watched.gate.set()


class StandIn:
    """It plays the server, with a model that always finds the entities of `row`."""

    def __init__(self, tab, row):
        self.row, self.version, self.cut, self.thresholds = row, "1", None, []
        tab.route("http://127.0.0.1/**", self.answer)
        tab.goto("http://127.0.0.1/")

    def answer(self, route):
        document, path = read_document(self.row), route.request.url.rpartition("/")[2]
        types = sorted({entity.label for entity in document.entities})
        if self.version is None:
            return route.abort()
        if path == "info":
            settings = {"threshold": 0.5, "ignore_labels": []}
            return route.fulfill(json={"version": self.version, "types": types, "settings": settings})
        if path != "playground":
            return route.fulfill(content_type="text/html", body=playground_page())
        self.thresholds.append(floor := route.request.post_data_json["parameters"].get("threshold", 0.5))
        reply = draw_result(document.text, [entity for entity in document.entities if entity.score >= floor], types)
        return route.fulfill(body=json.dumps(reply)[: self.cut])


def test_codes_and_relations_show_and_go_with_their_entities(tab, tmp_path):
    def assert_downloads(types):
        document = read_document(DOSED)
        expected = document.with_entities(entity for entity in document.entities if entity.label in types).to_dict()
        expected["model"] = "1"
        assert json.loads(download(tab, "JSON")) == expected
        write_corpus([expected], tmp_path / "table.csv", "csv")
        tables = download(tab, "CSV"), (tmp_path / "table.csv").read_text("utf-8-sig")
        saved, written = (
            [{k: v for k, v in row.items() if v} for row in csv.DictReader(table.splitlines())] for table in tables
        )
        assert saved == written

    tab.set_viewport_size(PHONE)
    StandIn(tab, DOSED)
    find(tab, DOSED["text"])
    assert rows(tab)[0][4:7] == ["B01AC06 acetylsalicylic acid", "0.80", "dose → 81 mg\nfrequency → @noon"]
    assert tab.locator(".e0 b:visible").all_inner_texts()[2:] == ["dose → A 81 mg", "frequency → B @noon"]
    assert not scrolls_sideways(tab)
    assert_downloads({"Drug", "Dose", "Frequency", "Symptom"})
    tab.get_by_label("Dose").uncheck()
    assert rows(tab)[0][6] == "frequency → @noon" and "dose" not in tab.inner_text("#drawn")
    assert_downloads({"Drug", "Frequency", "Symptom"})


def test_only_a_lower_threshold_tags_again(tab):
    server = StandIn(tab, DOSED)
    find(tab, DOSED["text"])
    for value, count in [("0.7", 5), ("0.5", 6), ("0.3", 6), ("0.65", 5)]:
        tab.fill("#threshold", value)
        expect(tab.locator("#state")).to_have_text(f"{count} entities.")
        assert tab.locator(".bar:visible").count() == len(rows(tab)) == count
    assert server.thresholds == [0.5, 0.3]


def test_a_result_is_never_taken_for_that_of_another_text_or_model(tab):
    server = StandIn(tab, DOSED)
    find(tab, DOSED["text"])
    tab.get_by_label("Drug").uncheck()
    server.row = {"text": "Oslo", "entities": [{"entity_group": "LOC", "start": 0, "end": 4, "score": 0.9}]}
    tab.fill("#text", "Oslo")
    assert tab.inner_text("#state") == "This result is for an earlier text." and tab.is_disabled("#json")
    expect(tab.locator("#result")).to_have_css("opacity", "0.4")
    server.version, server.cut = "2", 50
    find(tab, DOSED["text"])
    assert "cut off" in tab.inner_text("#problem") and "aspirin" in tab.inner_text("#drawn")
    assert tab.inner_text("#state") == "This result is for an earlier model."
    server.cut = None
    find(tab, "Oslo")
    assert rows(tab) == [["LOC", "Oslo", "0.90", "0–4"]] and tab.locator("#types label").all_inner_texts() == [" LOC"]


def test_a_result_fades_when_the_tab_returns_to_another_model_or_to_none(tab):
    server = StandIn(tab, DOSED)
    find(tab, DOSED["text"])
    tab.fill("#threshold", "0.7")
    for server.version, state in [(None, "no longer answers"), ("1", "5 entities"), ("2", "an earlier model")]:
        tab.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
        expect(tab.locator("#state")).to_contain_text(state)
        assert tab.is_disabled("#json") == (server.version != "1")
    assert (tab.inner_text("#version"), tab.inner_text("#level")) == ("2", "0.50")


def test_scores_letters_and_the_note_stay_true(tab):
    row = copy.deepcopy(DOSED)
    row["entities"][0]["score"], row["entities"][0]["relations"][0]["score"] = 0.998, 0.58
    tab.set_viewport_size(PHONE)
    StandIn(tab, row)
    find(tab, row["text"])
    assert rows(tab)[0][2] == "0.99" and "Drug 0.99" in tab.inner_text(".bar.e0")
    assert rows(tab)[0][7].startswith("0.58") and "dose 0.58 →" in tab.inner_text(".bar.e0")
    assert next(csv.DictReader(download(tab, "CSV").splitlines()))["relation_scores.dose"] == "0.580"
    assert tab.is_visible("#wide") and tab.locator(".bar i:visible").count() > 0
    tab.get_by_label("Drug").uncheck()
    assert tab.locator(".bar i:visible").count() == 0
    tab.set_viewport_size({"width": 1200, "height": 800})
    expect(tab.locator("#wide")).to_be_hidden()
    tab.reload()
    assert tab.input_value("#text") == row["text"]
