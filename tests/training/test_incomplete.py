import json
from dataclasses import replace
from itertools import product

import pytest
import torch
from helpers import FLAT_CORPUS, build, document, no_dropout, trained

from hf_w2fgn import load_pipeline, write_corpus
from hf_w2fgn.core.decoding_candidates import Candidates, Found, SplitText
from hf_w2fgn.core.decoding_options import Decoding
from hf_w2fgn.core.documents import Document, read_document
from hf_w2fgn.core.entities import WordEntity
from hf_w2fgn.core.text_words import split_words
from hf_w2fgn.training.corpora.incomplete import (
    count_terms,
    hold_out_terms,
    open_types,
    score_held_out,
    tune_on_held_out,
)
from hf_w2fgn.training.corpora.loading import hold_back
from hf_w2fgn.training.data.collating import W2FGNCollator
from hf_w2fgn.training.data.windows import WindowDataset
from hf_w2fgn.training.stopping import default_epochs


def marked(text, *words, types=(), label="A"):
    return replace(read_document(document(text, *((label, word) for word in words))), annotated_types=types)


def test_the_absence_of_a_type_teaches_nothing_where_other_documents_can_teach_it():
    whole, only_b, listed = marked("a", "a", types=None), marked("a", types=("B",)), marked("a", "a")
    assert open_types([whole, only_b, listed], "AB") == [[False, False], [True, False], [True, True]]
    assert open_types([whole, listed, listed], "A") == [[False]] * 3
    assert open_types([replace(listed, annotated_types=("B",))], "A") == [[False]]  # it would find A everywhere


@pytest.mark.parametrize("kind", ["w2ner", "fgn"])
def test_the_loss_sums_over_all_that_an_open_type_may_be(encoder, kind):
    corpus = [marked("in the", "in", types=("A",)), marked("knee", "knee", types=None, label="B")]
    model, processor = build(encoder, corpus, kind=kind, **no_dropout(kind))
    batch = W2FGNCollator(processor)([WindowDataset(corpus, processor)[0]])
    unmarked, labels = batch.pop("unmarked"), batch.pop("labels")
    assert [name for name, may in zip(processor.scheme.labels, unmarked[0], strict=True) if may] in (
        ["NONE", "NNW", "THW-B"],
        ["O", "B-B", "M-B", "E-B", "S-B"],
    )
    choices = [[label] if label else unmarked[0].nonzero()[:, 0].tolist() for label in labels.flatten().tolist()]
    with torch.no_grad():
        each = [
            model(**batch, labels=torch.tensor(grid).view_as(labels), num_items_in_batch=1)
            for grid in product(*choices)
        ]
        loss = model(**batch, labels=labels, unmarked=unmarked, num_items_in_batch=1).loss
    assert loss.item() == pytest.approx(-torch.stack([-output.loss for output in each]).logsumexp(0).item(), abs=1e-4)


def test_a_terms_missing_attributes_and_relations_are_not_taught_as_absent(encoder):
    corpus = [marked("in the", "in", "the"), marked("in the", "in", "the", types=None)]
    windows = WindowDataset(corpus, build(encoder, corpus)[1]).windows
    assert [(len(window.judged), len(window.held)) for window in windows] == [(0, 0), (2, 2)]


def test_a_short_lists_rarest_terms_are_held_out():
    train = [marked(word, word) for count, word in enumerate("abcde", 1) for _ in range(count)]
    dev = [marked("A b c d e", *"Abcde")] * 10
    assert count_terms(hold_out_terms(train, dev)).keys() == {*"bcde"}
    assert hold_out_terms(train, dev[1:]) == train  # too few mentions to choose anything on
    assert hold_out_terms(train[1:], dev) == train[1:]  # it has never seen one in five already
    longer = train + [marked(word, word) for word in "vwxyz"]
    assert count_terms(hold_out_terms(longer, dev[:5])).keys() == {*"cdevwxyz"}  # few dev documents take more terms


def test_with_too_few_held_out_terms_the_last_weights_stay(encoder, tmp_path):
    corpus = [marked(f"pain {n} in toes", "toes").to_dict() for n in range(4)]
    trainer = trained(encoder, tmp_path, train=corpus, dev=corpus, num_train_epochs=2, early_stopping_patience=1)
    assert trainer.record.step == trainer.state.global_step > trainer.state.log_history[0]["step"]


@pytest.mark.parametrize("probability", [0.03, 0.6])
def test_held_out_terms_put_the_threshold_below_what_is_like_them(probability):
    text = "known held unlisted junk junk junk"
    scores = [0.99, probability, probability, *[probability / 4] * 3]
    found = Found([WordEntity((word,), "A", score) for word, score in enumerate(scores)])
    candidates = [Candidates(SplitText(text, split_words(text, "mixed"), [], [range(6)]), [found])] * 10
    dev = [marked(text, "known", "held")] * 10
    decoding = tune_on_held_out(candidates, dev, {"known"}, Decoding())
    assert [entity.word for entity in candidates[0].entities(decoding)] == ["known", "held", "unlisted"]
    expected = {"recall": 1, "score": pytest.approx(0.5**0.5), "listed": 10, "unlisted": 10}
    assert score_held_out(candidates, dev, {"known"}, decoding) == expected


@pytest.mark.parametrize(("complete", "held"), [(5, 5), (100, 20)])
def test_only_fully_annotated_documents_are_held_back_if_there_are_any(complete, held):
    corpus = [marked(f"a {n}", "a", types=None if n < complete else ()) for n in range(100 + complete)]
    train, dev = hold_back(corpus, 0.1, 0)
    assert ([doc.annotated_types for doc in dev], len(train)) == ([None] * held, len(corpus) - held)
    assert len(hold_back([*corpus[complete:], Document("nothing")], 0.1, 0)[1]) == 10


def test_a_lists_labels_are_taught_briefly():
    assert [default_epochs(steps, briefly=True) for steps in (1, 20, 100, 5000)] == [100, 15, 3, 3]


@pytest.mark.heavy
@pytest.mark.parametrize("architecture", ["w2ner", "fgn"])
def test_agreement_with_a_list_is_never_shown_as_accuracy(w2fgn, encoder, tmp_path, architecture):
    write_corpus([marked(f"pain {n}x in toes", f"{n}x", "toes").to_dict() for n in range(40)], tmp_path / "a.jsonl")
    argv = ["train", "--model_name_or_path", encoder, "--train_file", tmp_path / "a.jsonl", "--max_steps=2"]
    argv += ["--architecture", architecture, "--no_use_glyphs", "--lstm_hidden_size=8", "--validation_share=0.3"]
    status, out, log = w2fgn(*argv, "--output_dir", tmp_path / "model")
    assert (status, "F1" in log, "f1" in out, "eval_held_out_recall" in json.loads(out)) == (0, False, False, True)
    assert "Accuracy was not measured" in log and "have 12 mentions of terms that training never saw" in log
    card = (tmp_path / "model/README.md").read_text(encoding="utf-8")
    assert "None were recorded" in card and "Labels: incomplete" in card
    assert load_pipeline(tmp_path / "model").processor.threshold == 0.5

    status, _, log = w2fgn(*argv, "--output_dir", tmp_path / "refused", "--test_file", tmp_path / "a.jsonl")
    assert (status, "Nothing can be scored against the test data" in log) == (2, True)
    write_corpus(FLAT_CORPUS, tmp_path / "gold.jsonl")
    status, out, log = w2fgn(*argv, "--output_dir", tmp_path / "gold", "--validation_file", tmp_path / "gold.jsonl")
    assert (status, "Dev F1 is" in log, "held_out" in out) == (0, True, False)
