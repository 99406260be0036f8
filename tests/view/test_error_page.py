"""The error page in a browser."""

import copy
import json
import random
import re
import shlex
import shutil

import pytest
from browser import PHONE, scrolls_sideways
from helpers import CORPUS, data_path, document, random_corpus
from predictions import DOSED, perturbed

from hf_w2fgn import evaluate_entities, score_entities, show_entities, write_corpus
from hf_w2fgn.core.documents import read_document
from hf_w2fgn.corpus.loading import read_corpus

pytestmark = pytest.mark.process

FOUND = [row["entities"] for row in CORPUS]
FOUND[0] = [entity for entity in FOUND[0] if len(entity["spans"]) == 1]
FOUND[1] = document(CORPUS[1]["text"], ("ORG", "南京大学"), ("ORG", "南京"))["entities"]

# Each bar's title, whether it is red, and the words that stand above it on the screen.
BARS = """bars => bars.map(bar => {
    const box = bar.getBoundingClientRect();
    const above = [...bar.parentElement.querySelectorAll(".words")].filter(words => {
        const rect = words.getBoundingClientRect();
        return rect.left >= box.left - 2 && rect.right <= box.right + 2 && rect.bottom <= box.top + 1;
    });
    const [red, green, blue] = getComputedStyle(bar).borderTopColor.match(/\\d+/g).map(Number);
    return [bar.title, red > 1.5 * Math.max(green, blue), above.map(words => words.textContent).join("")];
})"""


@pytest.fixture
def visit(tab, tmp_path):
    def visit(predictions, references):
        (tmp_path / "page.html").write_text(show_entities(predictions, references).html, encoding="utf-8")
        tab.goto((tmp_path / "page.html").as_uri())

    return visit


def shown(tab):
    return [heading.split(" · ")[0] for heading in tab.locator("section:visible h2").all_inner_texts()]


def test_filters_and_search(tab, visit):
    visit(FOUND, CORPUS)
    assert len(shown(tab)) == 6
    tab.select_option("#kind", label="any error")
    assert shown(tab) == ["Document 1", "Document 2"]
    tab.select_option("#type", label="LOC")
    assert shown(tab) == ["Document 2"]
    assert [bar[2] for bar in tab.locator("section:visible .bar:not(.other)").evaluate_all(BARS)] == ["南京"] * 2
    tab.select_option("#kind", label="missed")
    assert (shown(tab), tab.inner_text("#shown")) == ([], "0 documents match.")
    tab.get_by_role("button", name="numbness in … toes").click()
    assert (shown(tab), tab.input_value("#type")) == (["Document 1"], "")
    tab.select_option("#case", label="all")
    tab.fill("#search", "KNEE  since")
    assert shown(tab) == ["Document 6"]
    assert tab.evaluate("[...CSS.highlights.get('found')].map(r => r.endContainer.data[r.endOffset - 1])") == ["e"]
    for words in (".*", "Document", "6"):
        tab.fill("#search", words)
        assert shown(tab) == []
    tab.fill("#search", "")
    tab.fill("#name", "6")
    assert shown(tab) == ["Document 6"]


def test_a_click_shows_what_it_counts_even_after_going_back(tab, visit):
    texts = ["Pain", "pain", "pain relief", "knee pain", "numb and sore toes"]
    entities = [[("S", "Pain")], [("S", "pain")], [("D", "pain")], [("S", "knee pain")], [("S", "numb", "toes")]]
    gold = [document(text, *mentions) for text, mentions in zip(texts, entities, strict=True)]
    visit([[], [], document(texts[2], ("S", "pain"))["entities"], [], []], gold)
    for name, numbers in [("pain", "12"), ("D → S", "3"), ("D", "3"), ("discontinuous", "5")]:
        tab.get_by_role("button", name=name, exact=True).click()
        assert shown(tab) == [f"Document {number}" for number in numbers]
    tab.goto("about:blank")
    tab.go_back()
    assert (tab.input_value("#shape"), shown(tab)) == ("discontinuous", ["Document 5"])


def test_wrong_attributes_codes_and_relations_are_scored_and_can_be_chosen(tab, visit):
    found = [copy.deepcopy(DOSED) for _ in range(3)]
    found[0]["entities"][-1]["attributes"], found[1]["entities"][0]["code"] = {}, "X"
    del found[2]["entities"][3]["relations"]
    visit(found, [DOSED] * 3)
    assert {"Accuracy 83.33", "dose\t100.00\t83.33"} == {
        *re.findall(r"Accuracy \S+|dose\t\S+\t\S+", tab.inner_text(".panels"))
    }
    for number, (kind, word) in enumerate(
        [("wrong attribute", "rash"), ("wrong code", "aspirin"), ("missed relation", "naproxen")], 1
    ):
        tab.get_by_role("button", name=kind).click()
        assert shown(tab) == [f"Document {number}"]
        assert [bar[2] for bar in tab.locator("section:visible .bar:not(.other)").evaluate_all(BARS)] == [word]
    tab.set_viewport_size(PHONE)
    assert not scrolls_sideways(tab)


def test_the_curve_is_whole_and_each_point_gives_its_command(tab, w2fgn, tmp_path):
    gold = random_corpus(3, 30)
    found = [row | {"entities": entities} for row, entities in zip(gold, perturbed(gold, 3), strict=True)]
    write_corpus(gold, tmp_path / "my gold"), write_corpus(found, tmp_path / "found")
    flags = ["--threshold=0.7", "--samples=1", "--html", tmp_path / "page.html"]
    assert w2fgn("evaluate", tmp_path / "found", tmp_path / "my gold", *flags)[0] == 0
    tab.goto((tmp_path / "page.html").as_uri())
    assert f"Gold: {tmp_path / 'my gold'} · Threshold: 0.7" in tab.inner_text(".source")

    def scores(threshold):
        return score_entities([[e for e in row["entities"] if e["score"] >= threshold] for row in found], gold)

    best = max(scores(step / 40)["f1"] for step in range(41))
    assert best > scores(0.7)["f1"] and f"The best F1 on the curve, {100 * best:.1f}," in tab.inner_text(".curve")
    for point in tab.locator(".point").all_text_contents()[::7]:
        threshold, *shares = map(float, re.findall(r" ([\d.]+)", point))
        assert shares == [round(100 * scores(threshold)[name], 1) for name in ("precision", "recall", "f1")]
    tab.locator(".curve").scroll_into_view_if_needed()
    for point in tab.locator(".point").all()[::5]:
        box = point.bounding_box()
        tab.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        assert all(tab.get_attribute(".chosen", name) == point.get_attribute(name) for name in ("cx", "cy"))


@pytest.mark.parametrize("flags", [[], ["--no_allow_overlaps", "--types", "Symptom", "Body"]])
def test_the_pages_command_stores_the_chosen_point(tab, w2fgn, checkpoint, corpus_file, tmp_path, monkeypatch, flags):
    monkeypatch.chdir(tmp_path)
    assert w2fgn("tune", checkpoint, corpus_file, "--output_dir", "my model", "--min_recall=0.5")[0] == 0
    assert w2fgn("evaluate", "my model", corpus_file, "--html=page.html", "--samples=1", *flags)[0] == 0
    tab.goto((tmp_path / "page.html").as_uri())
    assert ("With --allow_overlaps it reaches 100.0" in tab.inner_text(".curve")) == bool(flags)
    repeated, seen = shlex.split("".join(tab.locator("#flags").all_inner_texts())), set()
    for key in ("Home", "End"):
        tab.press("#point", key)
        _, *command = shlex.split(tab.inner_text("#command"))
        assert str(corpus_file) not in command and w2fgn(*command)[0] == 0
        scores = json.loads(w2fgn("evaluate", "tuned", corpus_file, "--json", "--samples=1", *repeated)[1])
        seen.add(point := f"precision {100 * scores['precision']:.1f}, recall {100 * scores['recall']:.1f},")
        assert point in tab.inner_text("#chosen")
        shutil.rmtree("tuned")
    assert repeated == flags[1:]


def test_words_and_a_kind_hold_for_one_mention(tab, visit):
    gold = [document("rash and pain", ("S", "rash"), ("S", "pain")) for _ in range(2)]
    visit([gold[0]["entities"][:1], gold[1]["entities"][1:]], gold)
    tab.fill("#search", "rash")
    assert len(shown(tab)) == 2
    tab.select_option("#kind", label="missed")
    assert shown(tab) == ["Document 2"]


def test_a_relations_filter_shows_the_entity_that_caused_the_error(tab, visit):
    found = read_document(DOSED)
    visit([found.with_entities(entity for entity in found.entities if entity.word != "81 mg").to_dict()], [DOSED])
    tab.select_option("#kind", label="relation of a missed entity")
    lit = [bar[2] for bar in tab.locator("section .bar:not(.other)").evaluate_all(BARS)]
    assert lit == ["aspirin", "81 mg", "naproxen", "81 mg"]


def test_documents_are_drawn_as_they_are_needed(tab, visit):
    gold = [document(f"Text number {number}.", ("X", "Text")) for number in range(1000)]
    visit(gold, gold)
    assert tab.locator(".line").count() == 20
    tab.click("#more")
    assert len(shown(tab)) == 40
    tab.fill("#search", "number 987")
    assert shown(tab) == ["Document 988"] and tab.is_hidden("#more")


def test_without_scripts_every_document_shows(chromium):
    with chromium.new_context(java_script_enabled=False) as context:
        tab = context.new_page()
        tab.set_content(show_entities(FOUND * 5, CORPUS * 5).html)
        assert len(shown(tab)) == 30 and tab.is_hidden("#filters")


def test_markup_stays_text(tab, visit):
    markup = '"></noscript></script></option><img src=x onerror=alert(1)>&amp;'
    row = document(markup, (markup, markup)) | {"id": markup}
    row["entities"][0]["attributes"] = {markup: markup}
    visit([[], [row["entities"][0] | {"score": 1.0}]], [row, document(markup)])
    tab.locator("[data-filter=case]", has_text=markup).first.click()
    assert shown(tab) == [markup] and tab.locator("img").count() == 0
    assert "".join(tab.locator("section:visible .words").all_text_contents()) == markup


@pytest.mark.parametrize(("path", "separator"), [("craft/dev.json", " "), ("resume/dev.char.bmes", "")])
def test_long_real_documents(tab, visit, path, separator):
    """Each bar lies under its words at any width, and only errors are red."""
    generator, text, gold = random.Random(0), "", []
    for row in (doc.to_dict() for doc in read_corpus(data_path("corpora", path))[:40]):
        for entity in row["entities"]:
            spans = [[start + len(text), end + len(text)] for start, end in entity["spans"]]
            gold.append({"entity_group": entity["entity_group"], "spans": spans})
        text += row["text"] + separator
    found = [e | {"entity_group": "other"} if generator.random() < 0.2 else e for e in gold if generator.random() < 0.9]
    references = [{"text": text, "entities": gold}]
    visit([found], references)
    scores = evaluate_entities([found], references)
    for size in ({"width": 1200, "height": 900}, PHONE):
        tab.set_viewport_size(size)
        words, red = {}, set()
        for title, is_red, above in tab.locator("section .bar").evaluate_all(BARS):
            words[title] = words.get(title, "") + above
            red |= {title} if is_red else set()
        for title, above in words.items():
            assert re.fullmatch(r".*?: (.*) \[\[.*", title)[1].replace(" ", "") == above.replace(" ", "")
        assert len(words) - len(red) == scores["correct"] > 0
        assert len(red) == scores["gold"] + scores["predicted"] - 2 * scores["correct"] > 0
        assert not scrolls_sideways(tab)
        clipped = tab.locator(".run").evaluate_all("runs => runs.map(run => run.scrollWidth > run.clientWidth + 1)")
        assert sum(clipped) <= 0.05 * len(clipped)  # such a run scrolls; their width is only estimated
