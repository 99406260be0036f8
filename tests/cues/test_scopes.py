import json
import random
import re
import textwrap
from collections import Counter
from pathlib import Path

import pytest
from helpers import data_path

from hf_w2fgn import apply_cues
from hf_w2fgn.core.text_words import split_words
from hf_w2fgn.cues.finding import Finder, plain_text
from hf_w2fgn.cues.table import read_cues
from hf_w2fgn.terms.matching import Matcher

LETTERS = {"negated": "n", "uncertain": "u", "time": "h", "family": "f"}
MARK = re.compile(r"\[([^]|]+)\|?(\w*)\]")


def unmarked(marked):
    """The document, and the letters of each entity."""
    spans = [(len(MARK.sub(r"\1", marked[: mark.start()])), len(mark[1])) for mark in MARK.finditer(marked)]
    entities = [{"entity_group": "Finding", "start": start, "end": start + length} for start, length in spans]
    return {"text": MARK.sub(r"\1", marked), "entities": entities}, [mark[2] for mark in MARK.finditer(marked)]


def letters(document):
    return ["".join(map(LETTERS.get, entity.get("attributes", ()))) for entity in apply_cues(document)["entities"]]


def judged(name):
    """How often each pair of a label's `negated` and the cues' occurs, and the lines with any difference."""
    counts, wrong = Counter(), []
    for line in Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()[1:]:
        document, right = unmarked(line.replace(r"\n", "\n"))
        counts.update(("n" in label, "n" in found) for label, found in zip(right, letters(document), strict=True))
        wrong += [(line, letters(document))] * (letters(document) != right)
    return counts, wrong


def f1(counts):
    return 2 * counts[True, True] / (2 * counts[True, True] + counts[True, False] + counts[False, True])


@pytest.mark.parametrize(
    "marked",
    [
        "I had no [rash|n].",
        "No history of [suicide|nf] in the family.",
        "No family history of [stroke|nf].",
        "Denies [fever|n], but has a [cough].",
        "No [fever|n]. [cough] since Monday.",
        "No [hepatitis B|n]. [Cough] since Monday.",
        "No [fever|n].[Cough] since Monday.",
        "No evidence, says Dr. Lee, of [embolism|n].",
        "No [fever|n]\n[cough]\n[rash]",
        "No [fever|n]; [cough].",
        "No [fever|n], possible [pneumonia|u].",
        "Possible [pneumonia|u], no [effusion|n].",
        "No findings suspicious for [cancer|n].",
        "[Pneumonia|u] cannot be ruled out.",
        "Has a [cough], [pneumonia|n] was ruled out.",
        "[Fever|n], [cough|n] and [rash|n] resolved.",
        "The [rash] has not resolved.",
        "With [cough] he denied [fever|n].",
        "Return if [fever|h] or [vomiting|h] develops.",
        "Her mother had [breast cancer|f], and she has [asthma].",
        "Brought in by his mother with [fever].",
        "Mother reports [fever].",
        "[Fever|n]: no\n[Cough]: yes\n[Rash|n]: none",
        "[Fever|n]: no [Cough]: yes",
        "[Fever|n]? No. [Cough]? Yes.",
        "[Pain]: no [radiation|n].",
        "[cough|n] (-), [fever] (+), [rash|n]（－）",
        "Lungs: no [wheeze|n] Heart: [murmur]",
        "Family history:\n[diabetes|f]\nFather: [stroke|f]\n[gout|f]\nAllergies: [hay fever]",
        "FAMILY HISTORY\n\n[diabetes|f]\n[gout|f]\n\n[Cough] since Monday.",
        "Family history: [diabetes|f]. [Gout|f] too.\n[Cough] since Monday.",
        "Denies:\r\n- [fever|n]\r\n- [chills|n]\r\n[Cough] since Monday.",
        "Denies: [fever|n], [chills|n]. [Cough] since Monday.",
        "She de-\nnies [fever|n].",
        "ＮＯ [fever|n]",
        "No\u200b [fever|n], [no energy].",
        "A nodule and a knot with [pain].",
        "否认[高血压|n]。父亲患[肺癌|f]。",
        "无明显诱因出现[腹痛]",
    ],
)
def test_forms(marked):
    document, right = unmarked(marked)
    assert letters(document) == right


def test_a_long_denial_holds_however_it_is_wrapped():
    listed = ", ".join(f"[sign{chr(97 + number)}|n]" for number in range(25))
    for width in range(50, 110, 3):
        document, right = unmarked(textwrap.fill(f"On review she denies {listed} or [pain|n]. She has [gout].", width))
        assert letters(document) == right, width


def test_entities_with_gaps_and_inside_others():
    text = "The abdomen is not tender. No pain in the knee, but in the hip."
    parts = [["abdomen", "tender"], ["pain in the knee"], ["pain", "hip"], ["knee"]]
    spans = [[[text.index(part), text.index(part) + len(part)] for part in fragments] for fragments in parts]
    found = letters({"text": text, "entities": [{"entity_group": "F", "spans": offsets} for offsets in spans]})
    assert found == ["n", "n", "", "n"]


def test_admission_notes():
    counts, wrong = judged("admission_notes.txt")
    assert not wrong and counts[True, True] > 50


def test_few_complaints_in_patients_posts_are_called_negated():
    counts, wrong = judged("patients_posts.txt")
    assert counts[False, True] < 0.04 * counts.total() and not counts[True, False], wrong


def test_negex_dev():
    counts = Counter()
    for document in map(json.loads, data_path("corpora", "negex", "dev.jsonl").read_text().splitlines()):
        gold = sorted(document["entities"], key=lambda entity: (entity["start"], entity["end"]))
        right = [entity.pop("attributes", {}).get("negated", False) for entity in gold]
        counts.update(zip(right, ("n" in found for found in letters(document)), strict=True))
    assert f1(counts) > 0.97


def test_the_search_by_stretches_finds_what_the_matcher_finds_in_the_whole_text():
    chance, finder = random.Random(0), Finder(table := read_cues())
    parts = [*chance.sample(sorted(table), 400), "nodule", "x", "肺", "3", "."]
    parts += [cue[start:end] for cue in parts for start, end in split_words(cue, Matcher.word_rule)[:1]]
    for _ in range(300):
        text = plain_text(" ".join(chance.choices(parts, k=4)).upper())
        whole = [(match.start, match.end) for match in finder._matcher.matches(text)]
        assert [cue[:2] for cue in finder.find(text, 0, len(text))] == whole, text
