import random
from collections import Counter

import pytest
from helpers import document

from hf_w2fgn import split_corpus, write_corpus
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.corpus.loading import read_corpus


def skewed(seed):
    """200 documents: a common type, types of 10, 3 and 1 examples, and 20 repeats in other letter case."""
    labels = ["Common"] * 100 + ["Ten"] * 10 + ["Three"] * 3 + ["One"] + [None] * 66
    corpus = [document(f"note {n}", *[(label, "note")] * bool(label)) for n, label in enumerate(labels)]
    corpus += [row | {"text": row["text"].upper(), "entities": []} for row in corpus[::9]]
    random.Random(seed).shuffle(corpus)
    return [row | {"id": number} for number, row in enumerate(corpus)]


def types(records):
    return Counter(entity["entity_group"] for record in records for entity in record["entities"])


@pytest.mark.parametrize("seed", range(8))
def test_shares_hold_for_documents_and_types_and_repeats_stay_together(seed):
    parts = split_corpus(skewed(seed), seed=seed)
    ids = [[row["id"] for row in part] for part in parts.values()]
    assert sorted(sum(ids, [])) == list(range(200)) and ids == list(map(sorted, ids))  # noqa: RUF017
    assert list(map(len, ids)) == [160, 20, 20]
    assert sum(len({row["text"].lower() for row in part}) for part in parts.values()) == 180
    counts = [types(part) for part in parts.values()]
    assert [[own[label] for own in counts] for label in ("Ten", "Three", "One")] == [[8, 1, 1], [1, 1, 1], [1, 0, 0]]
    assert [own["Common"] for own in counts] == pytest.approx([80, 10, 10], abs=1)
    assert split_corpus(skewed(seed), seed=seed) == parts != split_corpus(skewed(seed), seed=seed + 1)


def test_each_document_is_in_one_folds_dev_data():
    parts = split_corpus(skewed(0), folds=5)
    for fold in range(1, 6):
        train, dev = parts[f"fold_{fold}/train"], parts[f"fold_{fold}/dev"]
        assert (len(train), len(dev), types(dev)["Ten"]) == (160, 40, 2)
        assert not {row["text"].lower() for row in train} & {row["text"].lower() for row in dev}
    assert len({row["id"] for name, part in parts.items() if name.endswith("dev") for row in part}) == 200


def test_no_part_is_empty():
    corpus = [document(text) for text in "aaaaaaabc"]
    assert {name: len(part) for name, part in split_corpus(corpus).items()} == {"train": 7, "dev": 1, "test": 1}
    assert list(split_corpus(corpus, [9, 0, 1])) == ["train", "test"]


@pytest.mark.parametrize(
    "options",
    [{"shares": [100]}, {"shares": [1, -1, 2]}, {"shares": [1, float("nan")]}, {"folds": 1}, {"folds": 10**30}],
)
def test_impossible_parts_are_refused(options):
    with pytest.raises(InputError, match=r"shares|folds|too few"):
        split_corpus(skewed(0), **options)


def test_the_command_writes_a_folder_whole_and_prints_the_counts(w2fgn, tmp_path, caplog):
    write_corpus([*skewed(0)[:-1], document("a b", ("X", "a"), ("X", "a b"))], tmp_path / "in")
    assert w2fgn("split", tmp_path / "in", tmp_path / "out", "--to", "columns")[0] == 2
    assert [path.name for path in tmp_path.iterdir()] == ["in"]
    status, out, _ = w2fgn("split", tmp_path / "in", tmp_path / "out", "--shares", 0.9, 0.1)
    assert (status, out.split()[:5]) == (
        0,
        ["train", "dev", "(documents)", "180", "20"],
    ) and "['One', 'X']" in caplog.text
    assert {path.name: len(read_corpus(path)) for path in (tmp_path / "out").iterdir()} == {
        "train.jsonl": 180,
        "dev.jsonl": 20,
    }
    assert "new or empty folder" in w2fgn("split", tmp_path / "in", tmp_path / "out")[2]
    (tmp_path / "folds").mkdir()
    assert w2fgn("split", tmp_path / "in", tmp_path / "folds", "--folds", 2, "--to", "brat")[0] == 0
    assert sorted(path.name for path in (tmp_path / "folds").iterdir()) == ["fold_1", "fold_2"]
    assert len(read_corpus(tmp_path / "folds/fold_2/dev")) == 100
