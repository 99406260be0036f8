"""The error page in a browser."""

import random
import re

import pytest
from browser import PHONE, scrolls_sideways
from helpers import CORPUS, data_path, document

from hf_w2fgn import evaluate_entities, show_entities
from hf_w2fgn.corpus.loading import read_corpus

pytestmark = pytest.mark.process

FOUND = [row["entities"] for row in CORPUS]
FOUND[0] = [entity for entity in FOUND[0] if len(entity["spans"]) == 1]
FOUND[1] = document(CORPUS[1]["text"], ("ORG", "南京大学"), ("ORG", "南京"))["entities"]

# Each bar's title, whether it is red, and the words that stand above it on the screen.
BARS = """bars => bars.map(bar => {
    const box = bar.getBoundingClientRect();
    const above = [...bar.parentElement.querySelectorAll(".words")].filter(words => {
        const own = words.getBoundingClientRect();
        return own.left >= box.left - 2 && own.right <= box.right + 2 && own.bottom <= box.top + 1;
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
    assert (shown(tab), tab.input_value("#search")) == (["Document 1"], "numbness in")
    tab.select_option("#kind", label="all")
    tab.fill("#search", "KNEE  since")
    assert shown(tab) == ["Document 6"]
    assert tab.evaluate("[...CSS.highlights.get('found')].map(r => r.endContainer.data[r.endOffset - 1])") == ["e"]
    tab.fill("#search", ".*")
    assert shown(tab) == []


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
    tab.get_by_role("button", name=markup).first.click()
    assert shown(tab) == [markup] and tab.locator("img").count() == 0
    assert "".join(tab.locator("section:visible .words").all_text_contents()) == markup


@pytest.mark.parametrize(("path", "separator"), [("craft/dev.json", " "), ("resume/dev.char.bmes", "")])
def test_long_real_documents(tab, visit, path, separator):
    """Each bar lies under its words at any width, and only errors are red."""
    generator, text, gold = random.Random(0), "", []
    for row in (own.to_dict() for own in read_corpus(data_path("corpora", path))[:40]):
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
