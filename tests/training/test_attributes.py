import json

import pytest
import torch
from helpers import KINDS, TEXTS, build, document, flags, no_dropout, trained
from pyarrow import parquet
from torch.nn import functional
from torch.testing import assert_close

from hf_w2fgn import W2FGNTrainer, W2FGNTrainingArguments, distill, load_pipeline, write_corpus
from hf_w2fgn.training.summary import summary_lines

ATTRIBUTES = {"negated": [True], "time": ["future", "past"]}
MARKS = {"Pain in the knee": {"negated": True, "time": "past"}, "toes": {"time": "future"}, "Oslo": {"negated": False}}
CORPUS = [
    document(TEXTS[0], ("Body", "fingers"), ("Body", "toes")),
    document(TEXTS[3], ("Body", "Oslo")),
    document(TEXTS[4]),
    document(TEXTS[5], ("Body", "Pain in the knee")),
]
for entity in (entity for row in CORPUS for entity in row["entities"] if entity["word"] in MARKS):
    entity["attributes"] = MARKS[entity["word"]]
EXPECTED = [[None, {"time": "future"}], [None], [], [{"negated": True, "time": "past"}]]


def attributes_of(rows):
    return [[entity.get("attributes") for entity in row] for row in rows]


@pytest.fixture(scope="module", params=["w2ner", "fgn"])
def run(request, encoder, tmp_path_factory):
    from hf_w2fgn.cli.main import main

    folder, kind = tmp_path_factory.mktemp("attributes"), request.param
    write_corpus(CORPUS, folder / "data.jsonl")
    settings = KINDS[kind][1] | no_dropout(kind) | {"architecture": kind, "use_glyphs": False}
    settings["joint_training"] = kind == "fgn"
    del settings["glyph_dropout"]
    settings |= {"model_name_or_path": encoder, "train_file": folder / "data.jsonl", "output_dir": folder / "model"}
    settings |= {"test_file": folder / "data.jsonl", "validation_share": 0, "save_strategy": "no", "use_cpu": True}
    settings |= {"num_train_epochs": 60, "learning_rate": 1e-3, "head_learning_rate": 0.02}
    assert main(["train", *flags(settings), "--attributes", "time", "negated"]) == 0
    return folder


def test_attributes_are_learned_saved_and_scored(run, w2fgn):
    ner = load_pipeline(run / "model", device="cpu")
    assert ner.model.config.attributes == ATTRIBUTES
    texts = [row["text"] for row in CORPUS]
    assert attributes_of(ner(texts)) == EXPECTED
    assert attributes_of(ner.processor.post_process_entities(ner.model(**ner.processor(texts)), texts)) == EXPECTED
    assert json.loads((run / "model/all_results.json").read_bytes())["test_attribute_negated_f1"] == 1
    assert (
        json.loads(w2fgn("evaluate", run / "model", run / "data.jsonl", "--json")[1])["attributes"]["time"]["f1"] == 1
    )
    assert "Attributes: negated, time" in (run / "model/README.md").read_text(encoding="utf-8")


def test_given_entities_get_attributes_in_any_window(run):
    ner = load_pipeline(run / "model", device="cpu")
    bare = [row | {"entities": [e | {"attributes": {"negated": True}} for e in row["entities"]]} for row in CORPUS]
    assert attributes_of(ner.add_attributes(bare)) == EXPECTED
    ner.processor.window_size, ner.processor.window_overlap = 6, 0
    text = "\n".join([TEXTS[5]] * 4)
    spans = [{"entity_group": "X", "start": 30 * n, "end": 30 * n + 16, "attributes": {"mine": "x"}} for n in range(4)]
    assert attributes_of(ner.add_attributes([{"text": text, "entities": spans}])) == [
        [EXPECTED[3][0] | {"mine": "x"}] * 4
    ]


def test_a_wrong_attribute_counts_in_the_choice_of_the_best_checkpoint(run, tmp_path):
    ner = load_pipeline(run / "model", device="cpu")
    dev = [CORPUS[0], document(TEXTS[5], ("Body", "Pain in the knee"))]
    args = W2FGNTrainingArguments(str(tmp_path), use_cpu=True)
    trainer = W2FGNTrainer(ner.model, args, eval_dataset=dev, processing_class=ner.processor)
    metrics = trainer.evaluate()
    assert (metrics["eval_f1"], metrics[f"eval_{trainer.args.metric_for_best_model}"]) == (1, pytest.approx(2 / 3))


def test_a_student_has_its_teachers_attributes(run, tmp_path):
    distill(run / "model", train_file=CORPUS, validation_share=0, max_steps=1, use_cpu=True, output_dir=tmp_path)
    assert load_pipeline(tmp_path).processor.attributes == ATTRIBUTES


def test_data_without_an_attribute_is_refused_unless_it_is_given_up(run, w2fgn, tmp_path):
    write_corpus([CORPUS[0]], tmp_path / "new.jsonl")
    command = ["train", "--model_name_or_path", run / "model", "--train_file", tmp_path / "new.jsonl", "--max_steps=1"]
    command += ["--use_cpu", "--output_dir", tmp_path / "more"]
    status, _, log = w2fgn(*command)
    assert status == 2 and "attribute 'negated'. The data has: time" in log
    assert w2fgn(*command, "--attributes")[0] == 0
    assert load_pipeline(tmp_path / "more").model.attribute_head is None


def test_the_loss_adds_the_cross_entropy_of_each_entitys_mean_logits(encoder):
    model, processor = build(encoder, CORPUS, attributes=ATTRIBUTES)
    inputs = dict(processor([row["text"] for row in CORPUS], [row["entities"] for row in CORPUS]))
    outputs = model.eval()(**inputs)
    total = 0
    for row, words, classes in [(0, [2], (0, 0)), (0, [4], (0, 1)), (1, [3], (0, 0)), (3, [0, 1, 2, 3], (1, 2))]:
        parts = outputs.attribute_logits[row, words].mean(0).split([2, 3])
        total += sum(map(functional.cross_entropy, parts, torch.tensor(classes)))
    del inputs["entity_words"]
    assert_close(outputs.loss - model(**inputs).loss, total / inputs["word_mask"].sum())


def test_an_attribute_that_is_never_found_keeps_its_column(run, w2fgn, tmp_path):
    (notes := tmp_path / "notes.txt").write_text(TEXTS[3])
    for output in ("direct.parquet", "found.jsonl"):
        assert w2fgn("predict", run / "model", notes, "--output", tmp_path / output)[0] == 0
    assert w2fgn("convert", tmp_path / "found.jsonl", tmp_path / "later.parquet")[0] == 0
    (direct,), (later,) = (parquet.read_table(tmp_path / f"{name}.parquet").to_pylist() for name in ("direct", "later"))
    assert (direct["attributes.negated"], direct["attributes.time"]) == (False, None)
    assert list(later) == list(direct) and later["attributes.negated"] is False


def test_an_attribute_that_scores_nothing_is_in_the_summary_the_advice_and_the_card(encoder, tmp_path):
    trainer = trained(encoder, tmp_path, CORPUS, CORPUS, {"attributes": ATTRIBUTES}, max_steps=1, learning_rate=0.0)
    trainer.record.scores["validation"]["attributes"]["negated"] |= {"gold": 4}  # it finds no entity yet
    summary = "\n".join(summary_lines(trainer, None))
    assert ["negated", "0.00", "0.00", "0.00", "4"] in map(str.split, summary.splitlines())
    assert "examples: negated (1), time (2)." in summary and "no dev example of negated right" in summary
    assert "That data has no example of time" in summary
    assert "| negated | 0.00 | 0.00 | 0.00 | 4 |" in trainer.card.text()
