import json
import pickle
import shutil
from datetime import datetime

import pyarrow as pa
import pytest
from helpers import ROOT, run_python

from hf_w2fgn import load_pipeline
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.corpus.dataframes import to_dataframe
from hf_w2fgn.export.package import package_files
from hf_w2fgn.jobs.arrow import tag_batches
from hf_w2fgn.jobs.batch_tagger import _loaded

EXPORT = ROOT / "tests/formats/exports/1"
TEXTS = ["左手 and Toes", None, "", "Toes. 左手 and 手", "and"]
NOTES = pa.table({"case": [7, 8, 9, 2**60 + 1, 11], "note": TEXTS, "ward": list("ABCDE")})
NAMES = {"text_column": "note", "id_column": "case"}


def assert_same_rows(found, wanted):
    """A column that the model can fill, and did not, is only in `found`."""
    assert len(found) == len(wanted) > 0
    for row, other in zip(found, wanted, strict=True):
        assert [name for name in row if name in other] == list(other)
        assert {name: row[name] for name in other} == other | {"score": pytest.approx(other["score"], abs=1e-5)}
        assert not any(row[name] for name in row.keys() - other.keys())


def expected(model, context=None, **options):
    ner = load_pipeline(model)
    documents = [
        {"id": row["case"], "text": row["note"], "ward": row["ward"], "entities": ner(row["note"], **options)}
        for row in NOTES.to_pylist()
        if row["note"]
    ]
    return pa.Table.from_pandas(to_dataframe(documents, context)).to_pylist()


@pytest.mark.parametrize("model", [EXPORT, ROOT / "tests/formats/3/fgn"], ids=["export", "checkpoint"])
def test_the_rows_are_those_of_the_table(model):
    tag = tag_batches(model, **NAMES, input_schema=NOTES.schema, context="sentence", threshold=0.15)
    assert {"attributes.negated", "attributes.time"} < {*tag.schema.names}
    assert_same_rows(tag(NOTES).to_pylist(), expected(model, "sentence", threshold=0.15))


def test_every_kind_of_batch_gives_one_schema():
    tag = tag_batches(EXPORT, **NAMES)
    whole = tag(NOTES)
    assert whole.schema == tag.schema and "ward" not in tag.schema.names
    assert {"7", str(2**60 + 1)} <= {*whole["document_id"].to_pylist()}
    assert_same_rows(pa.Table.from_batches(tag(iter(NOTES.to_batches(1))), tag.schema).to_pylist(), whole.to_pylist())
    arrays = {name: NOTES[name].to_numpy() for name in NOTES.column_names}
    encoded = NOTES.set_column(1, "note", NOTES["note"].dictionary_encode())
    for batch in (NOTES.to_batches()[0], NOTES.to_pandas(), NOTES.to_pydict(), arrays, encoded):
        assert tag(batch) == whole
    for batch in (
        NOTES[:0],
        NOTES[1:3],
        pa.table({"case": [None], "note": [None]}),
        {"case": [1], "note": [float("nan")]},
    ):
        assert tag(batch) == tag.schema.empty_table()


def test_other_columns_keep_their_types_and_hold_no_copy_of_the_text():
    columns = {"seen": [datetime(2024, 1, 2)], "score": [3], "id": ["x"], "tags": [["a"]], "text": [TEXTS[0]]}
    notes = pa.table({"case": [None], "note": TEXTS[:1], "tokens": [TEXTS[0].split()], **columns})
    row = tag_batches(EXPORT, **NAMES, input_schema=notes.schema)(notes).to_pylist()[0]
    assert list(row.values())[-6:] == [None, datetime(2024, 1, 2), 3, "x", ["a"], None]
    assert list(row)[-6:] == ["tokens", "seen", "source_score", "source_id", "tags", "source_text"]
    assert row["document_id"] is None and "note" not in row


def test_a_process_loads_a_model_once_and_a_changed_one_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(EXPORT, "model")
    _loaded.cache_clear()
    sent = pickle.dumps(tag_batches("model", **NAMES))
    assert len(sent) < 5000 and _loaded.cache_info().misses == 0
    monkeypatch.chdir(ROOT)
    assert all(pickle.loads(sent)(NOTES).num_rows for _ in range(3)) and _loaded.cache_info().misses == 1
    path = tmp_path / "model/my_ner/model/export.json"
    settings = json.loads(path.read_bytes())
    path.write_text(json.dumps(settings | {"processor": settings["processor"] | {"threshold": 0.999}}))
    assert tag_batches(tmp_path / "model", **NAMES)(NOTES).num_rows == 0


def test_mistakes_are_named_and_early(tmp_path):
    for options, message in [
        ({"treshold": 0.5}, "no option treshold"),
        ({"context": "line"}, "context must be sentence"),
        ({"input_schema": NOTES.schema}, 'no column "text"'),
    ]:
        with pytest.raises(InputError, match=message):
            tag_batches(EXPORT, **options)
    with pytest.raises(InputError, match="holds no model"):
        tag_batches(tmp_path)
    with pytest.raises(InputError, match=r'no column "id".*ward'):
        tag_batches(EXPORT, text_column="note")(NOTES)
    with pytest.raises(InputError, match='"case" holds int64'):
        tag_batches(EXPORT, text_column="case", id_column="ward")(NOTES)


@pytest.mark.parametrize("processes", [None, pytest.param(2, marks=pytest.mark.process)])
def test_datasets_maps_it(processes):
    from datasets import Dataset

    tag, notes = tag_batches(EXPORT, **NAMES, input_schema=NOTES.schema), Dataset(pa.concat_tables([NOTES[1:3], NOTES]))
    settings = {"batched": True, "batch_size": 2, "remove_columns": notes.column_names, "num_proc": processes}
    assert_same_rows(notes.with_format("arrow").map(tag, **settings).to_list(), expected(EXPORT))


@pytest.mark.process
def test_an_exports_package_has_it_with_no_torch(tmp_path):
    shutil.copytree(EXPORT, tmp_path, dirs_exist_ok=True)
    for name, text in package_files("my_ner", weights_file=False):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
    code = (
        "import json, pickle, sys; sys.modules.update(torch=None, transformers=None, hf_w2fgn=None)\n"
        f"import my_ner, pyarrow; notes = pyarrow.table({NOTES.to_pydict()!a})\n"
        f"tag = my_ner.tag_batches(**{NAMES}, input_schema=notes.schema, context='sentence', threads=1)\n"
        "print(json.dumps(pickle.loads(pickle.dumps(tag))(notes).to_pylist()))"
    )
    assert_same_rows(json.loads(run_python("-c", code, cwd=tmp_path)), expected(EXPORT, "sentence"))


@pytest.mark.parametrize(
    "kind", [pa.string(), pa.large_string(), pa.binary(), pa.string_view(), pa.binary_view()], ids=str
)
def test_a_column_of_any_string_type_comes_along_without_copies_of_the_text(kind):
    cells = ["A", f"<P>{TEXTS[0].upper()}</P>", "x" * 201, None]
    notes = pa.table({"text": pa.array([TEXTS[0]] * 4, pa.string_view()), "id": pa.array("abcd", kind)})
    notes = notes.append_column("more", pa.array(cells, kind))
    table = tag_batches(EXPORT, input_schema=notes.schema)(notes)
    pairs = dict(zip(table["document_id"].to_pylist(), table["more"].to_pylist(), strict=True))
    assert table["more"].type == kind
    assert pairs == dict(zip(notes["id"].to_pylist(), [notes["more"][0].as_py(), None, None, None], strict=True))
