import json

import pytest
import spacy
import torch
from fastapi.testclient import TestClient
from helpers import KINDS, build, document, flags, no_dropout, run_python

from hf_w2fgn import (
    W2FGNTrainer,
    W2FGNTrainingArguments,
    distill,
    export_model,
    load_pipeline,
    tag_batches,
    write_corpus,
)
from hf_w2fgn.core.scheme_relations import DISTANCES
from hf_w2fgn.serving.app import create_app
from hf_w2fgn.serving.limits import Limits
from hf_w2fgn.serving.model import Model

pytestmark = pytest.mark.heavy


def related(row, *relations):
    by_word = {entity["word"]: entity for entity in row["entities"]}
    for subject, kind, other in relations:
        named = {name: by_word[other][name] for name in ("entity_group", "word", "spans")}
        by_word[subject].setdefault("relations", []).append({"type": kind} | named)
    return row


def relations_of(rows):
    return [
        sorted((e["word"], link["type"], link["word"]) for e in row for link in e.get("relations", ())) for row in rows
    ]


EXPECTED = [
    [("Numbness", "in", "fingers"), ("Numbness", "in", "toes"), ("fingers", "和", "toes")],
    [("Pain", "in", "knee")],
    [("麻木", "in", "右脚")],
    [],
]
CORPUS = [
    document("Numbness in fingers and toes", ("Symptom", "Numbness"), ("Body", "fingers"), ("Body", "toes")),
    document("Pain in the knee since toes", ("Symptom", "Pain"), ("Body", "knee"), ("Body", "toes")),
    document("左手和右脚麻木", ("Symptom", "麻木"), ("Body", "左手"), ("Body", "右脚")),
    document("Nothing to report."),
]
CORPUS = [related(row, *relations) for row, relations in zip(CORPUS, EXPECTED, strict=True)]
TEXTS = [row["text"] for row in CORPUS]


@pytest.fixture(scope="module", params=["w2ner", "fgn"])
def run(request, encoder, tmp_path_factory):
    from hf_w2fgn.cli.main import main

    folder, kind = tmp_path_factory.mktemp("relations"), request.param
    write_corpus(CORPUS, folder / "data.jsonl")
    write_corpus(CORPUS * 12, folder / "dev.jsonl")
    settings = KINDS[kind][1] | no_dropout(kind) | {"architecture": kind, "use_glyphs": False}
    settings["joint_training"] = kind == "fgn"
    del settings["glyph_dropout"]
    settings |= {"model_name_or_path": encoder, "train_file": folder / "data.jsonl", "output_dir": folder / "model"}
    settings |= {"validation_file": folder / "dev.jsonl", "eval_strategy": "steps", "eval_steps": 70, "use_cpu": True}
    settings |= {"max_steps": 70, "learning_rate": 1e-3, "head_learning_rate": 0.02, "relation_size": 16}
    assert main(["train", *flags(settings), "--relations"]) == 0
    return folder


def test_relations_are_learned_tuned_saved_and_scored(run, w2fgn):
    ner = load_pipeline(run / "model", device="cpu")
    assert ner.model.config.relations == {"in": [["Symptom", "Body"]], "和": [["Body", "Body"]]}
    assert 0 < ner.processor.relation_threshold < 1
    assert relations_of(ner(TEXTS)) == EXPECTED
    assert relations_of(ner.processor.post_process_entities(ner.model(**ner.processor(TEXTS)), TEXTS)) == EXPECTED
    assert relations_of(ner(TEXTS, relation_threshold=0))[1] == [
        *[("Pain", "in", "knee"), ("Pain", "in", "toes"), ("knee", "和", "toes"), ("toes", "和", "knee")]
    ]
    assert json.loads((run / "model/all_results.json").read_bytes())["eval_relation_f1"] == 1
    assert json.loads(w2fgn("evaluate", run / "model", run / "data.jsonl", "--json")[1])["relations"]["f1"] == 1
    assert "| Relation | Precision" in (run / "model/README.md").read_text(encoding="utf-8")


def test_relations_reach_the_server_label_studio_spacy_and_the_tables(run, w2fgn):
    labels = '<Labels name="ner" toName="t"><Label value="Symptom"/><Label value="Body"/></Labels>'
    config = f'<View><Relations><Relation value="in"/></Relations><Text name="t" value="$text"/>{labels}</View>'
    with TestClient(create_app(Model.load(run / "model"), None, Limits())) as client:
        assert relations_of(client.post("/", json={"inputs": TEXTS}).json()) == EXPECTED
        none = client.post("/", json={"inputs": TEXTS, "parameters": {"relation_threshold": 1}})
        assert not any(relations_of(none.json()))
        reply = client.post("/predict", json={"tasks": [{"data": {"text": TEXTS[1]}}], "label_config": config}).json()
        assert [part["labels"] for part in reply["results"][0]["result"] if part["type"] == "relation"] == [["in"]]
    (nlp := spacy.blank("en")).add_pipe("w2fgn", config={"model": str(run / "model")})
    doc = nlp(TEXTS[1])
    assert [span.text for span in doc.spans["w2fgn"][0]._.w2fgn_relations["in"]] == ["knee"]
    rows = tag_batches(run / "model")({"id": ["a"], "text": TEXTS[:1]})
    assert rows["relations.in"].to_pylist() == ["fingers | toes", None, None]
    assert ",fingers | toes," in w2fgn("predict", run / "model", run / "data.jsonl", "--to=csv")[1]


def test_a_wrong_relation_counts_in_the_choice_of_the_best_checkpoint(run, tmp_path):
    ner = load_pipeline(run / "model", device="cpu")
    dev = [related(document(TEXTS[2], ("Symptom", "麻木"), ("Body", "左手"), ("Body", "右脚")), ("麻木", "in", "左手"))]
    args = W2FGNTrainingArguments(str(tmp_path), use_cpu=True)
    trainer = W2FGNTrainer(ner.model, args, eval_dataset=dev, processing_class=ner.processor)
    metrics = trainer.evaluate()
    assert (metrics["eval_f1"], metrics[f"eval_{trainer.args.metric_for_best_model}"]) == (1, 0.5)


def test_training_further_never_unlearns_a_kind_in_silence(run, w2fgn, tmp_path):
    write_corpus(CORPUS[1:], tmp_path / "new.jsonl")
    argv = ["train", "--model_name_or_path", run / "model", "--train_file", tmp_path / "new.jsonl", "--max_steps=1"]
    status, _, log = w2fgn(*argv, "--output_dir", tmp_path / "refused")
    assert (status, "no relations of the kinds ['和']" in log) == (2, True)
    argv += ["--learning_rate=0", "--head_learning_rate=0", "--validation_share=0"]
    assert w2fgn(*argv, "--relations", "--output_dir", tmp_path / "fewer")[0] == 0
    assert relations_of(load_pipeline(tmp_path / "fewer")(TEXTS)) == [EXPECTED[0][:2], *EXPECTED[1:]]


@pytest.mark.parametrize("run", ["fgn"], indirect=True)
def test_a_student_and_an_export_have_relations(run, tmp_path):
    distill(run / "model", train_file=CORPUS, validation_share=0, max_steps=1, use_cpu=True, output_dir=tmp_path / "a")
    assert list(load_pipeline(tmp_path / "a").processor.relations) == ["in", "和"]
    export_model(run / "model", tmp_path / "export")
    code = (
        "import json, sys; sys.modules['torch'] = None; import my_ner; print(json.dumps(my_ner.load()(sys.argv[1:])))"
    )
    assert relations_of(json.loads(run_python("-c", code, *TEXTS, cwd=tmp_path / "export"))) == EXPECTED


def test_the_processor_teaches_relations_and_the_rest_of_the_model_is_unchanged(encoder):
    model, processor = build(encoder, CORPUS, **no_dropout("w2ner"))
    gold = [row["entities"] for row in CORPUS]
    plain = model(**processor(TEXTS, gold))
    model.set_relations({"in": [["Symptom", "Body"]]})
    with torch.no_grad():
        model.relation_head.weights[DISTANCES:] = 0
    both = model(**processor.adapt_to(model.config)(TEXTS, gold))
    assert both.logits.equal(plain.logits)
    words = processor(TEXTS)["word_mask"].sum()
    assert (both.loss - plain.loss).item() == pytest.approx(6 * 0.6931 / words.item(), abs=1e-4)  # six pairs fit


def test_a_corpus_without_relations_is_refused(encoder, corpus_file, w2fgn, tmp_path):
    argv = ["--model_name_or_path", encoder, "--train_file", corpus_file, "--output_dir", tmp_path / "model"]
    status, _, log = w2fgn("train", *argv, "--relations")
    assert (status, "has no relations" in log) == (2, True)
