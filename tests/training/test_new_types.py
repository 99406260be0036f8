import random
from dataclasses import replace

import pytest
from helpers import CORPUS, TEXTS, data_path, document, keys

from hf_w2fgn import W2NERModel, load_pipeline, write_corpus
from hf_w2fgn.core.documents import read_document, types_in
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


@pytest.mark.parametrize("files", [(OLD, NEW), (OLD + NEW,)], ids=["two files", "one file"])
def test_a_type_of_the_new_documents_is_not_annotated_in_the_old(marks, caplog, files):
    assert marks(*files) == [[DRUG] * 48 + [BOTH] * 8, [BOTH] * 8]
    assert "Dose" in caplog.text and "taken as not annotated" in caplog.text
    assert marks(*files, dev=OLD[:8])[1] == [DRUG] * 8
    assert marks(*files, dev=OLD[:16] + NEW[:1])[1] == [DRUG] * 16 + [BOTH]
    assert marks(*files, dev=OLD[:8], flags=["--fully_annotated"]) == [[BOTH] * 56, [BOTH] * 8]


def test_examples_of_no_entity_and_a_records_own_types_stand(marks):
    nothing, declared = [document("feeling well")], [OLD[0] | {"annotated_types": ["Dose", "Drug"]}]
    assert marks(NEW, nothing, declared)[0] == [BOTH] * 9 + [("Dose", "Drug")]
    assert marks(NEW, dev=OLD[:2])[1] == [BOTH] * 2  # all the training data has both types


def test_with_one_type_the_documents_that_nobody_annotated_go(marks, caplog):
    assert marks(posts(range(48)) + posts(range(48, 56), "Dose"))[0] == [BOTH] * 8
    assert "48 documents of" in caplog.text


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
