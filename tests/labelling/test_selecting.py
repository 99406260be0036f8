import json
import random
import tracemalloc
from collections import Counter
from itertools import combinations, pairwise
from pathlib import Path
from string import ascii_lowercase
from types import SimpleNamespace

import pytest
from helpers import TEXTS, keys, run_python

from hf_w2fgn import load_corpus, select_texts
from hf_w2fgn.core.decoding_options import Decoding
from hf_w2fgn.core.entities import Entity
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.core.processing_call import Call
from hf_w2fgn.labelling import selecting
from hf_w2fgn.labelling.near_duplicates import ALIKE, Wording, Wordings


class Scores:
    """A model that gives each of some words its score."""

    processor = SimpleNamespace(attributes=None)

    def __init__(self, **scores):
        self.scores = scores

    def read_options(self):
        return Call(None, Decoding(threshold=0.5))

    def tag(self, texts, call):
        for text in texts:
            found = [(word, text.index(word), self.scores.get(word, 0)) for word in text.split()]
            yield [
                Entity("A", ((start, start + len(word)),), word, score)
                for word, start, score in found
                if score >= call.decoding.threshold
            ]


def made_up(chance, words):
    return " ".join("".join(chance.choices(ascii_lowercase, k=6)) for _ in range(words))


def chosen(*args, **options):
    return [record["text"] for record in select_texts(*args, **options)]


def test_a_model_goes_by_expected_errors_for_each_word_and_suggests_what_it_would_predict():
    long = "unsure " + made_up(random.Random(0), 90)
    pool = ["none here", "quite sure", long, "one missed", "a likely one"]
    records = select_texts(pool, 4, model=Scores(sure=0.99, unsure=0.5, missed=0.3, likely=0.8))
    assert [row["text"] for row in records] == ["one missed", "a likely one", long, "quite sure"]
    assert [[entity["word"] for entity in row["entities"]] for row in records] == [[], ["likely"], ["unsure"], ["sure"]]


def test_a_mention_that_is_chosen_counts_less_from_then_on():
    pool = ["took xanax", "xanax helps", "on zoloft"]
    assert chosen(pool, 2, model=Scores(xanax=0.5, zoloft=0.3)) == ["took xanax", "on zoloft"]


@pytest.mark.parametrize("topics", [("fever rash cough", "knee hip wrist"), ("发热咳嗽", "左膝肿痛")])
def test_without_a_model_it_covers_the_common_words_that_are_not_done(topics):
    chance = random.Random(0)
    pool = [f"{topic} {made_up(chance, 4)}" for topic in [topics[0]] * 30 + [topics[1]] * 10]
    pool += [made_up(chance, 7) for _ in range(30)]
    assert [text[: len(topic)] for text, topic in zip(chosen(pool, 2), topics, strict=True)] == list(topics)
    assert chosen(pool, 1, exclude=pool[:2])[0].startswith(topics[1])
    assert select_texts(pool, 1)[0]["entities"] is None


@pytest.mark.parametrize("model", [None, Scores(aspirin=0.5)])
def test_repeats_near_duplicates_blanks_and_done_texts_are_skipped(model, monkeypatch, caplog):
    monkeypatch.setattr(selecting, "LEAST_SHORTLIST", 1)  # the copies must not crowd the others out
    form = "The patient {} was seen on day {} and takes aspirin at night, with no side effects that we know of so far."
    pool = [form.format(made_up(random.Random(n), 1), n) for n in range(200)]
    pool += ["", " \n", "Chest pain.", "CHEST  PAIN.", "Done  before"]
    texts = chosen(pool, 3, model=model, exclude=[{"text": "done before", "entities": []}])
    assert sorted(text[:11] for text in texts) == ["Chest pain.", "The patient"] and "fewer than 3" in caplog.text


def test_near_duplicates_are_those_of_brute_force():
    chance, outcomes = random.Random(0), Counter()
    for _ in range(30):
        words = made_up(chance, 40).split()
        copies = [[made_up(chance, 1) if chance.random() < 0.04 else word for word in words] for _ in range(4)]
        for first, second in combinations(copies, 2):
            a, b = ({*pairwise(["", *copy, ""])} for copy in (first, second))
            (held := Wordings()).add(wording := Wording(first))
            outcomes[len(a & b) >= ALIKE * len(a | b), Wording(second) in held] += 1
            held.remove(wording)
            assert wording not in held
    assert outcomes[False, True] == 0 and outcomes[True, False] <= 1
    assert min(outcomes[True, True], outcomes[False, False]) > 30


def test_memory_does_not_grow_with_the_pool(monkeypatch):
    monkeypatch.setattr(selecting, "LEAST_SHORTLIST", 50)

    def peak(size):
        chance = random.Random(0)
        tracemalloc.start()
        try:
            assert len(select_texts((made_up(chance, 6) for _ in range(size)), 5)) == 5
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(200) * 1.5 > peak(1200)


@pytest.mark.parametrize("options", [{"texts": "a text"}, {"count": 0}, {"exclude": "done.jsonl"}, {"texts": [1]}])
def test_mistakes_are_refused(options):
    with pytest.raises(InputError):
        select_texts(**{"texts": ["a"]} | options)


def test_a_missing_text_is_named_by_its_row():
    with pytest.raises(InputError, match=r"Row 1 .* Drop missing values"):
        select_texts(["a", None])


def test_the_command_writes_a_models_suggestions_in_any_format(w2fgn, checkpoint, ner, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pool.jsonl").write_text("".join(json.dumps({"n": n, "text": text}) + "\n" for n, text in enumerate(TEXTS)))
    Path("done.txt").write_text("\n".join(TEXTS[:2]), encoding="utf-8")
    argv = ["select", "pool.jsonl", "--exclude", "done.txt", "--model", checkpoint, "--count=3", "--id_column=n"]
    assert w2fgn(*argv, "--output=chosen.jsonl")[0] == w2fgn(*argv, "--to=label_studio", "--output=tasks.json")[0] == 0
    records = load_corpus("chosen.jsonl")
    assert len({*records["id"]} - {0, 1}) == 3 and any(records["entities"])
    assert [keys(row["entities"]) for row in records] == [keys(ner(TEXTS[row["id"]])) for row in records]
    assert [task["data"]["text"] for task in json.loads(Path("tasks.json").read_bytes())] == list(records["text"])
    assert "is the input" in w2fgn(*argv, "--output=done.txt")[2]
    assert "no text that is not done" in w2fgn("select", "done.txt", "--exclude", "chosen.jsonl", "done.txt")[2]


def test_the_labels_of_a_term_list_stay_as_suggestions(w2fgn, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("notes.txt").write_text("Took aspirin.\n")
    Path("terms.csv").write_text("term,type\naspirin,Drug\n")
    assert w2fgn("label", "notes.txt", "--terms=terms.csv", "--output=labelled.jsonl")[0] == 0
    out = w2fgn("select", "labelled.jsonl")[1]
    assert out == Path("labelled.jsonl").read_text() and "Drug" in out


@pytest.mark.process
def test_without_a_model_it_needs_no_torch(tmp_path):
    (tmp_path / "notes.txt").write_text("Took aspirin.\n")
    code = "import sys; sys.modules.update(torch=None, transformers=None); from hf_w2fgn.cli.main import main; main()"
    assert "aspirin" in run_python("-c", code, "select", "notes.txt", cwd=tmp_path)
