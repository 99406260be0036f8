import random
import re
from dataclasses import replace

import pytest
from helpers import CORPUS, TEXTS, data_path, document, keys

from hf_w2fgn import W2NERModel, load_pipeline, write_corpus
from hf_w2fgn.core.documents import read_document, types_in
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.corpus.loading import read_corpus
from hf_w2fgn.training.corpora.loading import load_splits
from hf_w2fgn.training.corpora.new_types import unlabelled_types, with_own_labels
from hf_w2fgn.training.settings import SettingsParser

DRUG, BOTH = ("Drug",), None


def posts(numbers, *types):
    marks = {"Drug": lambda n: "aspirin", "Dose": lambda n: f"{n % 8 + 1}0 mg"}
    return [
        document(f"post x{n} takes aspirin {marks['Dose'](n)}", *((name, marks[name](n)) for name in types))
        for n in numbers
    ]


OLD, NEW = posts(range(48), "Drug"), posts(range(48, 56), "Drug", "Dose")


@pytest.fixture
def marks(tmp_path):
    def marks(*files, dev=None, flags=()):
        """The annotated_types of the training and the dev documents."""
        paths = [str(tmp_path / f"{number}.jsonl") for number in range(len(files) + 1)]
        for corpus, path in zip([dev or NEW, *files], paths, strict=True):
            write_corpus(corpus, path)
        argv = ["--model_name_or_path=x", f"--output_dir={tmp_path}", "--validation_file", paths[0], *flags]
        settings = SettingsParser().parse_settings([*argv, "--train_file", *paths[1:]])
        return [[doc.annotated_types for doc in corpus] for corpus in load_splits(settings[1], 0)[:2]]

    return marks


def test_a_type_that_a_whole_file_lacks_is_neither_taught_nor_scored_there(marks, caplog):
    assert marks(OLD, NEW) == [[DRUG] * 48 + [BOTH] * 8, [BOTH] * 8]
    assert "There is no Dose in" in caplog.text
    assert marks(OLD, NEW, dev=OLD[:8])[1] == [DRUG] * 8
    assert marks(OLD, NEW, dev=OLD[:8], flags=["--fully_annotated"]) == [[BOTH] * 56, [BOTH] * 8]


@pytest.mark.parametrize("files", [(OLD, NEW), (OLD + NEW,)], ids=["two files", "one file"])
def test_dev_documents_that_look_unlabelled_are_named_and_scored_as_they_are(marks, caplog, files):
    assert marks(*files, dev=OLD[:16] + NEW[:1])[1] == [BOTH] * 17
    assert re.search(r'In the dev data, mentions of Dose .* 16 of 17 .* "annotated_types"', caplog.text)


def test_names_that_are_also_words_keep_their_negative_sentences(marks, caplog):
    names = ["Will", "May", "Mark", "Bill", "Rose", "Pat", "Sue", "Rob"]
    corpus = [document(f"{name} called.", ("PER", name)) for name in names]
    corpus += [document(f"{start} {name.lower()} it.") for name in names for start in ("We", "They")]
    assert marks(corpus, dev=corpus) == [[BOTH] * 24] * 2
    assert "mentions of PER such as" in caplog.text and "16 of 24" in caplog.text


@pytest.mark.parametrize("format", ["brat", "doccano"])
@pytest.mark.parametrize("flag", ["--train_file", "--validation_file", "--test_file"])
def test_texts_that_may_be_unread_need_an_answer(corpus_file, tmp_path, format, flag):
    write_corpus([*CORPUS, {"text": "Never opened.", "entities": None}], tmp_path / "data", format, allow_loss=True)

    def size(*answer):
        argv = ["--model_name_or_path=x", f"--output_dir={tmp_path}", "--validation_share=0", *answer]
        settings = SettingsParser().parse_settings(
            [*argv, "--train_file", str(corpus_file), flag, str(tmp_path / "data")]
        )
        return len(load_splits(settings[1], 0)[["--tr", "--va", "--te"].index(flag[:4])])

    with pytest.raises(InputError, match=f"1 documents have no labels, and {format} .*--keep_empty.*--skip_empty"):
        size()
    assert (size("--skip_empty"), size("--keep_empty"), size("--keep_unannotated")) == (5, 6, 7)


def test_a_merge_does_not_hide_that_a_file_lacks_one_of_its_types(marks):
    merge = ["--rename_types", "Dose=Drug"]
    with pytest.raises(InputError, match=r"no Dose in .*1\.jsonl, so it may be incomplete for the merged type Drug"):
        marks(OLD, NEW, flags=merge)
    assert marks(OLD, NEW, flags=[*merge, "--fully_annotated"])[0] == [BOTH] * 56
    assert marks([row | {"annotated_types": ["Drug"]} for row in OLD], NEW, flags=merge)[0] == [()] * 48 + [BOTH] * 8
    assert marks(OLD, posts(range(8), "Dose"), flags=merge)[0] == [BOTH] * 56  # two names for one type


def test_a_merge_that_only_another_file_shows_is_refused_with_a_fix(marks):
    doses = [row | {"annotated_types": ["Dose"]} for row in posts(range(4), "Dose")]
    assert marks(doses, dev=doses, flags=["--rename_types", "Dose=Drug"]) == [[DRUG] * 4] * 2
    with pytest.raises(InputError, match="Add Drug=Drug to --rename_types"):
        marks(doses, NEW, flags=["--rename_types", "Dose=Drug"])
    assert marks(doses, NEW, flags=["--rename_types", "Dose=Drug", "Drug=Drug"])[0] == [()] * 4 + [BOTH] * 8


@pytest.mark.parametrize("command", ["train", "distill", "tune"])
def test_a_merge_that_only_the_model_shows_is_refused(w2fgn, checkpoint_of, tmp_path, command):
    model, data = checkpoint_of("w2ner"), tmp_path / "body.jsonl"
    write_corpus([document("pain in the knee", ("Body", "knee")) | {"annotated_types": ["Body"]}], data)
    inputs = {
        "train": ["--model_name_or_path", model, "--train_file", data],
        "distill": [model, "--train_file", data],
        "tune": [model, data],
    }
    flags = ["--rename_types", "Body=Symptom", "--output_dir", tmp_path / "out"]
    status, _, log = w2fgn(command, *inputs[command], *flags)
    assert status == 2 and "Body=Symptom merges two types of the model" in log


def test_examples_of_no_entity_and_a_records_own_types_stand(marks):
    nothing, declared = [document("feeling well")], [OLD[0] | {"annotated_types": ["Dose", "Drug"]}]
    assert marks(NEW, nothing, declared)[0] == [BOTH] * 9 + [("Dose", "Drug")]
    assert marks(NEW, dev=OLD[:2])[1] == [BOTH] * 2  # all the training data has both types


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("path", "label"),
    [("weibo/weiboNER_2nd_conll.train", "PER.NOM"), ("conll04/train.json.gz", "Loc"), ("craft/train.json", "cell")],
)
def test_only_a_type_that_is_taken_out_of_a_real_corpus_is_caught(path, label):
    corpus, chance = read_corpus(data_path("corpora", path)), random.Random(0)
    assert not unlabelled_types(corpus, types_in(corpus))
    without = [replace(doc, entities=[e for e in doc.entities if e.label != label]) for doc in corpus]
    mixed = [chance.choices(pair, [1, 4])[0] for pair in zip(corpus, without, strict=True)]
    assert list(unlabelled_types(mixed, types_in(corpus))) == [label]


def test_a_model_labels_the_types_that_the_data_lacks_where_nobody_else_has(ner):
    text, rows = TEXTS[0], [("Dose", "toes")]
    marked = replace(read_document(document(text, *rows)), annotated_types=("Dose",))
    taught, complete = with_own_labels([marked, replace(marked, annotated_types=None)], {"Body"}, ner)
    assert [(entity.label, entity.word) for entity in taught.entities] == [("Body", "fingers"), *rows]
    assert complete.entities == marked.entities


def test_training_further_keeps_the_types_nesting_and_gaps_that_the_data_lacks(checkpoint, ner, tmp_path, w2fgn):
    write_corpus([CORPUS[3]], tmp_path / "new.jsonl")
    argv = ["train", "--model_name_or_path", checkpoint, "--max_steps=30", "--output_dir", tmp_path / "out"]
    argv += ["--eval_strategy=steps", "--eval_steps=30"]
    status, _, log = w2fgn(*argv, "--train_file", tmp_path / "new.jsonl", "--validation_file", tmp_path / "new.jsonl")
    assert status == 0
    assert list(map(keys, load_pipeline(tmp_path / "out")(TEXTS))) == list(map(keys, ner(TEXTS)))
    assert ["Symptom", "-", "-", "-", "0"] in map(str.split, log.splitlines())
    assert "no example of Body or ORG or Symptom" in log


def test_training_further_loads_the_model_once(checkpoint, tmp_path, w2fgn, monkeypatch, caplog):
    loads, load = [], W2NERModel.from_pretrained
    monkeypatch.setattr(W2NERModel, "from_pretrained", lambda name, **kw: loads.append(name) or load(name, **kw))
    write_corpus([CORPUS[0] | {"entities": CORPUS[0]["entities"][:1]}, CORPUS[3]], tmp_path / "new.jsonl")
    argv = ["train", "--model_name_or_path", checkpoint, "--max_steps=1", "--output_dir", tmp_path / "out"]
    assert w2fgn(*argv, "--train_file", tmp_path / "new.jsonl", "--validation_share=0")[0] == 0
    assert len(loads) == 1 and "To keep Body and ORG, the model is taught the 2 " in caplog.text
