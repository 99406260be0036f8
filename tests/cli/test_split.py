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
    assert [[part[label] for part in counts] for label in ("Ten", "Three", "One")] == [[8, 1, 1], [1, 1, 1], [1, 0, 0]]
    assert [part["Common"] for part in counts] == pytest.approx([80, 10, 10], abs=1)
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


@pytest.mark.parametrize("seed", range(4))
def test_texts_with_no_entity_are_shared_out_too(seed):
    chance = random.Random(seed)
    words = [list("abcdefghij")[: int(chance.paretovariate(1))] for _ in range(336)] + [[]] * 64
    corpus = [document(f"a b c d e f g h i j {n}", *(("A", w) for w in marked)) for n, marked in enumerate(words)]
    empty = [sum(not row["entities"] for row in part) for part in split_corpus(corpus, seed=seed).values()]
    assert empty == pytest.approx([51, 6.5, 6.5], abs=1)


def ids(folder):
    return {str(path.relative_to(folder)): {row.id for row in read_corpus(path)} for path in folder.rglob("*.jsonl")}


@pytest.mark.parametrize("flags", [[], ["--shares", 3, 1], ["--folds", 4]])
@pytest.mark.parametrize("with_earlier", [True, False])
def test_earlier_documents_keep_their_parts_and_new_ones_their_shares(w2fgn, tmp_path, flags, with_earlier):
    new = [document(f"later {n}", ("Common", "later")) | {"id": 200 + n} for n in range(40)]
    write_corpus(skewed(0), tmp_path / "old")
    write_corpus(new + skewed(0) * with_earlier, tmp_path / "new")
    assert w2fgn("split", tmp_path / "old", tmp_path / "1", *flags)[0] == 0
    assert w2fgn("split", tmp_path / "new", tmp_path / "2", "--keep_split", tmp_path / "1", "--seed=1")[0] == 0
    before, after = ids(tmp_path / "1"), ids(tmp_path / "2")
    assert {name: part & {*range(200)} for name, part in after.items()} == before
    assert {name: len(part) for name, part in after.items()} == {
        name: len(part) * 6 // 5 for name, part in before.items()
    }


def test_corrections_edits_and_a_new_type_in_later_months(tmp_path):
    def month(name, corpus, **options):
        parts = split_corpus(corpus, **options)
        for part, records in parts.items():
            write_corpus(records, tmp_path / name / f"{part}.jsonl")
        return {row["text"]: (part, row) for part, records in parts.items() for row in records}

    old = [document(f"old {n}", ("Drug", "old")) | {"id": n} for n in range(10)]
    first = month("1", old)
    held = next(row for part, row in first.values() if part == "dev")
    new = [document(f"new {n}", ("Drug", "new"), ("Dose", str(n))) for n in range(20)]
    changed = [held | {"entities": []}, held | {"text": "old, edited"}]
    second = month("2", changed + new, keep_split=tmp_path / "1")
    assert second[held["text"]] == ("dev", held | {"entities": [], "annotated_types": ["Drug"]})
    assert second["old, edited"][0] == "dev"
    assert [second[row["text"]][1].get("annotated_types") for row in old + new] == [["Drug"]] * 10 + [None] * 20
    assert {second[row["text"]][0] for row in new} == {"train", "dev", "test"}
    old[0] = document("old 0", ("Drug", "old"), ("Dose", "0"))
    third = month("3", old + new, keep_split=tmp_path / "2")
    assert [third[f"old {n}"][1]["annotated_types"] for n in (0, 1)] == [["Dose", "Drug"], ["Drug"]]
    for options in ({"keep_split": tmp_path}, {"keep_split": tmp_path / "1", "folds": 3}):
        with pytest.raises(InputError, match=r"no earlier split|To keep them"):
            split_corpus(new, **options)


def cases(*entities, **fields):
    return [document(f"aspirin 5 mg for fever, case {n}", *entities) | fields for n in range(10)]


DRUG, DOSE, FEVER = ("Drug", "aspirin"), ("Dose", "5 mg"), ("Symptom", "fever")


@pytest.mark.parametrize(
    ("later", "format", "flags", "wanted"),
    [
        (cases(DRUG, annotated_types=[]), "jsonl", [], None),
        (cases(("Drug", "for"), annotated_types=["Drug"]), "jsonl", [], None),
        (cases(DRUG), "jsonl", [], None),
        (cases(), "jsonl", [], None),
        (cases()[1:] + cases(DRUG, FEVER)[:1], "doccano", ["--keep_empty"], None),
        (cases()[1:] + cases(DRUG, FEVER)[:1], "brat", ["--keep_unannotated", "--fully_annotated"], None),
        ([row | {"entities": None} for row in cases()], "jsonl", ["--keep_unannotated"], None),
        (cases(DRUG), "jsonl", ["--fully_annotated"], cases(DRUG)),
        (cases(DRUG, ("Symptom", "for fever")), "jsonl", [], cases(DRUG, ("Symptom", "for fever"))),
        (cases(DOSE, annotated_types=["Dose"]), "jsonl", [], cases(DRUG, DOSE, FEVER)),
    ],
)
def test_less_complete_labels_never_replace_earlier_ones(w2fgn, tmp_path, caplog, later, format, flags, wanted):
    write_corpus(cases(DRUG, FEVER), tmp_path / "old")
    write_corpus(later, tmp_path / "new", format)
    assert w2fgn("split", tmp_path / "old", tmp_path / "1")[0] == 0
    assert w2fgn("split", tmp_path / "new", tmp_path / "2", "--keep_split", tmp_path / "1", *flags)[0] == 0
    kept = sorted(read_corpus(tmp_path / "2"), key=lambda doc: doc.text)
    assert [doc.to_dict()["entities"] for doc in kept] == [row["entities"] for row in wanted or cases(DRUG, FEVER)]
    assert all(doc.annotated_types in (None, ("Dose", "Drug", "Symptom")) for doc in kept)
    assert ("keep their earlier labels" in caplog.text) == (wanted is None)


@pytest.mark.parametrize(
    "command", ["split GOLD OUT", "evaluate --predictions GOLD GOLD", "tune m GOLD --output_dir OUT"]
)
def test_gold_that_may_be_unread_needs_an_answer(w2fgn, tmp_path, command):
    write_corpus([*cases(DRUG), document("Well.")], tmp_path / "GOLD", "doccano")
    status, _, log = w2fgn(*(tmp_path / word if word.isupper() else word for word in command.split()))
    assert status == 2 and "--keep_empty" in log and "--skip_empty" in log


def test_a_merge_does_not_hide_that_the_earlier_split_lacks_one_of_its_types(w2fgn, tmp_path):
    write_corpus(cases(DRUG), tmp_path / "old")
    assert w2fgn("split", tmp_path / "old", tmp_path / "1")[0] == 0
    with pytest.raises(InputError, match="no Dose in the earlier split"):
        split_corpus(cases(DRUG, DOSE), keep_split=tmp_path / "1", rename_types={"Dose": "Drug"})
