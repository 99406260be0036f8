import copy
import re
from html.parser import HTMLParser

import pytest
from helpers import CORPUS, document, keys, random_corpus
from predictions import DOSED

from hf_w2fgn import W2FGNPipeline, show_entities, write_corpus
from hf_w2fgn.view import layout


class Parsed(HTMLParser):
    """Each run of a page as its columns' words and its bars, with the layer and the columns of each.

    Text between the runs counts as a run with no bars.
    """

    def __init__(self, html):
        super().__init__()
        self.tags, self.lines, self.open = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags |= {tag, *attributes}
        kind = attributes.get("class", "").split(" ")[0]
        self.open.append(kind)
        if kind == "run":
            self.lines.append(([], []))
        elif kind == "words":
            self.lines[-1][0].append("")
        elif kind in ("bar", "gap") and "run" in self.open:
            layer, first, _, stop = map(int, re.findall(r"\d+", attributes["style"])[:4])
            self.lines[-1][1].append((attributes.get("title"), layer, range(first - 1, stop - 1)))

    def handle_data(self, data):
        if self.open[-1:] == ["words"]:
            self.lines[-1][0][-1] += data
        elif self.open[-1:] == ["line"]:
            self.lines.append(([data], []))

    def handle_endtag(self, tag):
        self.open.pop()


def test_nested_entities_lie_in_layers_and_fragments_are_joined():
    ((words, bars),) = Parsed(show_entities(CORPUS[0]).html).lines
    drawn = [(layer, "".join(words[i] for i in columns), title is None) for title, layer, columns in bars]
    assert drawn == [
        (2, "toes", False),
        (2, "fingers", False),
        (3, "Numbness in fingers", False),
        (4, "Numbness in", False),
        (4, " fingers and ", True),
        (4, "toes", False),
    ]


def test_all_text_is_shown_and_each_bar_lies_alone_under_its_words(monkeypatch):
    monkeypatch.setattr(layout, "RUN_WIDTH", 9)
    for row in random_corpus(0, 200):
        lines = Parsed(show_entities(row).html).lines
        assert "".join("".join(words) for words, _ in lines) == re.sub("[\r\n]", "", row["text"])
        covered = {}
        for words, bars in lines:
            cells = [(layer, column) for _, layer, columns in bars for column in columns]
            assert len(cells) == len(set(cells))
            for title, _, columns in bars:
                covered[title] = covered.get(title, "") + "".join(words[i] for i in columns)
        covered.pop(None, None)
        assert sorted("".join(text.split()) for text in covered.values()) == sorted(
            "".join(e["word"].split()) for e in row["entities"]
        )


def test_users_text_stays_text(tmp_path):
    hostile = '"><script onload="x">&amp;</td>'
    row = document(hostile, (hostile, hostile)) | {"id": hostile}
    relation = {"type": hostile, "entity_group": hostile, "word": hostile, "spans": [[0, len(hostile)]]}
    row["entities"][0] |= {"code": hostile, "code_name": hostile * 9, "relations": [relation]}
    write_corpus([row], tmp_path / "page", "html", grid=True)
    for html in ((tmp_path / "page").read_text("utf-8"), show_entities([[]], [row], grid=True)._repr_html_()):
        parsed = Parsed(html)
        assert parsed.lines[0][0] == [hostile]
        assert not parsed.tags & {"script", "onload", "src", "href"}


def test_a_comparison_puts_errors_first_and_names_them_in_words():
    found = [row["entities"] for row in CORPUS]
    found[3] = document(CORPUS[3]["text"], ("ORG", "Oslo"), ("LOC", "Mira"))["entities"]
    html = show_entities(found, CORPUS).html
    assert re.findall("<h2>(.*?)</h2>", html)[:2] == ["Document 4 · 2 errors", "Document 1 · 0 errors"]
    assert re.findall(r"✗ ([\w ]+)", html) == ["spurious", "wrong type"]


def test_the_grid():
    rows = re.findall("<tr>(.*?)</tr>", show_entities(CORPUS[0], grid=True).html)
    cells = [re.findall("<td.*?>(.*?)</td>", row) for row in rows]
    assert (cells[2], cells[5]) == (["", "", "NNW", "", "NNW"], ["Symptom", "", "", "", "Body"])
    assert "No grid" in show_entities(document("a " * 81), grid=True).html


def shaded_cells(html):
    """By row and column, each shaded cell's label, its probability, and whether an entity uses it."""
    rows = re.findall("<tr>(.*?)</tr>", html.rpartition("<table>")[2])[1:]
    return {
        (i, j): (found[3], float(found[2]), "unused" not in found[1])
        for i, row in enumerate(rows)
        for j, cell in enumerate(re.findall("<td.*?</td>", row))
        if (found := re.fullmatch(r'<td class="(.*)" style="--p:([\d.]+).*?">(.*) <small>\2</small></td>', cell))
    }


def test_a_model_shades_the_grid_by_its_probabilities(ner):
    text = CORPUS[0]["text"]
    probabilities, names = ner.model(**ner.processor(text)).logits[0].softmax(-1), ner.model.config.label2id
    cells = shaded_cells(show_entities({"text": text, "entities": CORPUS[0]["entities"][:1]}, grid=ner).html)
    assert {place for place, (_, _, used) in cells.items() if used} == {(0, 1), (1, 2), (2, 0)}
    assert {(1, 4), (4, 0), (4, 4)} <= cells.keys()
    for place, (label, probability, _) in cells.items():
        expected = probabilities[place][names.get(label) or names[f"THW-{label}"]].item()
        assert probability == pytest.approx(expected, abs=0.006)
    foreign = shaded_cells(show_entities(document(text, ("<Other>", "and")), grid=ner).html)
    assert foreign[3, 3] == ("&lt;Other&gt;", 0.0, True)


def test_a_later_sentence_is_shaded_in_its_own_place(ner):
    ner = W2FGNPipeline(ner.model, ner.processor, device="cpu", window_size=6, stride=0)
    first, second = CORPUS[4]["text"], CORPUS[5]["text"]
    alone, after = (
        shaded_cells(show_entities(document(text), grid=ner).html) for text in (second, f"{first} {second}")
    )
    assert alone and {(i - 4, j - 4): cell for (i, j), cell in after.items() if i >= 4} == alone


@pytest.mark.parametrize("kind", ["w2ner", "fgn"])
def test_the_commands_shade_the_grid_if_the_model_has_one(w2fgn, checkpoint_of, corpus_file, tmp_path, kind):
    for command, flag in (("predict", "--output"), ("evaluate", "--html")):
        assert w2fgn(command, checkpoint_of(kind), corpus_file, flag, tmp_path / "a.html", "--grid")[0] == 0
        html = (tmp_path / "a.html").read_text(encoding="utf-8")
        assert "Word-pair grid" in html and ('style="--p:' in html) == (kind == "w2ner")


def test_a_comparison_draws_each_text_once_and_each_entity_once():
    gold = random_corpus(1, 100)
    found = [[e | {"entity_group": "A"} for e in row["entities"][1:]] for row in gold]
    for predicted, row in zip(found, gold, strict=True):
        lines = Parsed(show_entities([predicted], [row]).html).lines
        assert "".join("".join(words) for words, _ in lines) == re.sub("[\r\n]", "", row["text"])
        titles = {title for _, bars in lines for title, _, _ in bars} - {None}
        assert len(titles) == len({*keys(predicted), *keys(row["entities"])})


def test_attributes_are_drawn_and_a_wrong_one_stands_beside_the_gold():
    def row(**attributes):
        return {"text": "no pain", "entities": [{"entity_group": "X", "start": 3, "end": 7, "attributes": attributes}]}

    def notes(*sides):
        return re.findall("<b(?: .*?)?>(.*?)</b>", show_entities(*sides).html)

    assert notes(row(negated=True, time="<past>", rare=False)) == ["negated, time: &lt;past&gt;"]
    assert notes(row(negated=True), row(negated=True)) == notes(row(negated=True), row()) == ["negated"]
    assert notes(row(negated=False), row(negated=True)) == ["✗ gold: negated"]
    assert "Document 1 · 1 error<" in show_entities(row(negated=False), row(negated=True)).html


def labels(*sides):
    """The lines of each bar."""
    bars = re.findall(r'<span class="bar[^>]*grid-area[^>]*>(.*?)</span>(?!</b>)', show_entities(*sides).html)
    return [[re.sub("<.*?>", "", line) for line in re.split('<b[ >](?:[^<>]*">)?', bar)] for bar in bars]


def test_codes_are_drawn_and_a_letter_tells_like_objects_apart():
    assert labels(DOSED) == [
        ["Drug 0.90", "B01AC06", "acetylsalicylic acid", "dose → A 81 mg", "frequency → B @noon"],
        ["A Dose 0.60"],
        ["B Frequency 0.90"],
        ["Drug 0.90", "dose → C 81 mg"],
        ["C Dose 0.90"],
        ["Symptom 0.90", "negated", "R21", "Rash and other", "nonspecific skin", "eruption, not elsewhere …"],
    ]
    assert f'title="{DOSED["entities"][-1]["code_name"]}"' in show_entities(DOSED).html


def test_wrong_codes_and_relations_are_errors():
    found = copy.deepcopy(DOSED)
    aspirin, naproxen = found["entities"][0], found["entities"][3]
    aspirin["code"], naproxen["relations"] = "X", aspirin["relations"][:1]
    drawn = labels(found, DOSED)
    assert drawn[0][-2:] == ["✗ gold: B01AC06", "acetylsalicylic acid"]
    assert " ".join(drawn[3][1:]) == "✗ missed: dose → C 81 mg ✗ wrong: dose → A 81 mg"
    assert "Document 1 · 3 errors" in show_entities(found, DOSED).html


def test_no_type_is_red():
    hues = layout.Hues()
    hues.add(map(str, range(200)))
    assert len(set(hues.values())) == 200 and min(hues.values()) >= 45 and max(hues.values()) <= 300
