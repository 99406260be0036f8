"""The command line, Python, the server, the spaCy component and `tag_batches` run one chain."""

import inspect
import json
from pathlib import Path

import pyarrow as pa
import pytest
import spacy
from fastapi.testclient import TestClient
from helpers import ROOT, TEXTS

from hf_w2fgn import load_pipeline, tag_batches, to_dataframe
from hf_w2fgn.core.processing_call import SELECTING
from hf_w2fgn.runtime.loading import LIST_OPTIONS
from hf_w2fgn.serving.http_server import HttpServer
from hf_w2fgn.serving.spacy_component import make_component

NOTES = [
    *TEXTS,
    "",
    "Mira lives in Oslo. Pain in the knee since Monday. Took as-\npirin 0.5 mg, then 5 mg.",
    "左手麻木。她在南京大学读书。",
]
TERMS = "term,type,code\nMira,PER,P1\naspirin,Drug,\n5 mg,Dose,\nMonday,Time,\nthe knee,Site,\nOslo,LOC,NO-03\n"
CODES = "term,code\naspirin,B01\nknees,K1\n南京,CN-NJ\nOslo,OSL\nMondays,T1\nnumbness in toes,S1\n"
CODED = {"text": "Oslo", "entities": [{"entity_group": "LOC", "start": 0, "end": 4, "code": "K1"}]}
BOTH = {"terms": "terms.csv", "link": "codes.csv"}


@pytest.fixture(autouse=True)
def lists(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, content in {"terms.csv": TERMS, "codes.csv": CODES, "coded.jsonl": json.dumps(CODED)}.items():
        Path(name).write_text(content, encoding="utf-8")


def as_flags(options):
    for name, value in options.items():
        if isinstance(value, bool):
            yield f"--{name}" if value else f"--no_{name}"
        else:
            yield from ["--exclude_types", *value] if name == "ignore_labels" else [f"--{name}={value}"]


def rows(results):
    """Tables of them, since `tag_batches` gives one. No field is left out."""
    documents = [{"text": text, "entities": entities} for text, entities in zip(NOTES, results, strict=True)]
    return cells(pa.Table.from_pandas(to_dataframe(documents)))


def cells(table):
    filled = [{name: cell for name, cell in row.items() if cell not in (None, False)} for row in table.to_pylist()]
    return [row | {"score": pytest.approx(row["score"], abs=1e-4)} for row in filled]


def from_each_interface(model, options, w2fgn, monkeypatch):
    listed = {name: value for name, value in options.items() if name in LIST_OPTIONS}
    called = {name: value for name, value in options.items() if name not in LIST_OPTIONS}
    yield "Python", rows(load_pipeline(model, **listed)(NOTES, **called))

    Path("notes.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in NOTES))
    status, out, err = w2fgn("predict", model, "notes.jsonl", *as_flags(options))
    assert status == 0, err
    yield "predict", rows([json.loads(line)["entities"] for line in out.splitlines()])

    apps, served = [], {name: value for name, value in options.items() if name != "ignore_labels"}
    monkeypatch.setattr(HttpServer, "run", lambda server, listeners: apps.append(server.config.app))
    assert w2fgn("serve", model, "--port=0", *as_flags(served))[0] == 0
    with TestClient(*apps) as client:
        body = {"inputs": NOTES, "parameters": {"ignore_labels": options.get("ignore_labels")}}
        yield "serve", rows(client.post("/", json=body).json())

    nlp = spacy.blank("zh")
    nlp.add_pipe("w2fgn", config={"model": str(model), **options})
    yield "spaCy", rows([doc._.w2fgn for doc in nlp.pipe(NOTES)])

    notes = pa.table({"id": range(1, len(NOTES) + 1), "text": NOTES})
    yield "tag_batches", cells(tag_batches(model, input_schema=notes.schema, **options)(notes))


@pytest.mark.parametrize(
    ("stored", "options", "some_codes"),
    [
        (None, BOTH, {"as-\npirin": "B01", "Oslo": "NO-03", "knee": "K1", "南京": "CN-NJ", "Numbness in toes": "S1"}),
        (None, {"link": "codes.csv", "window_size": 12, "stride": 2, "examples": "coded.jsonl"}, {"Oslo": "K1"}),
        (
            None,
            BOTH | {"allow_overlaps": False, "ignore_labels": ["Symptom", "Time"], "replace_codes": True},
            {"Oslo": "OSL"},
        ),
        ("4/w2ner", BOTH | {"window_size": 6, "stride": 2, "threshold": 0.9, "code_threshold": 0.5}, {"Monday": "T1"}),
        ("exports/2", {"terms": "terms.csv", "link": "./terms.csv", "threshold": 1}, {"Mira": "P1"}),
    ],
    ids=["both lists", "windows", "ignored types", "attributes and relations", "an export"],
)
def test_five_interfaces_give_the_same_entities_and_codes(checkpoint, w2fgn, monkeypatch, stored, options, some_codes):
    model = ROOT / "tests/formats" / stored if stored else checkpoint
    found = dict(from_each_interface(model, options, w2fgn, monkeypatch))
    assert some_codes.items() <= {(row["text"], row.get("code")) for row in found["Python"]}
    assert len(found) == 5 and found == dict.fromkeys(found, found["Python"])


def test_the_spacy_component_has_every_option():
    assert {*SELECTING, *LIST_OPTIONS, "window_size", "stride"} < {*inspect.signature(make_component).parameters}
