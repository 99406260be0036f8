import copy
import json
import pickle
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import CORPUS, TEXTS, assert_same_entities, keys
from transformers import AutoConfig

from hf_w2fgn import FGNConfig, FGNModel, export_model, load_pipeline
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.export import graph, writing
from hf_w2fgn.export.changes import check_changes
from hf_w2fgn.export.check import EVERY_CELL
from hf_w2fgn.runtime.sessions import open_session


@pytest.fixture(scope="module")
def quantized(checkpoint):
    return load_pipeline(checkpoint, quantize="int8")


def first_logits(ner, texts):
    """Those of every cell of the first text, in order."""
    rows = [document.window_row(0) for document in ner.preprocess(texts)]
    outputs = ner._network(ner.processor.arrays(rows), EVERY_CELL)
    return outputs["logits"][np.lexsort(outputs["cells"].T[::-1])][: len(rows[0]) ** 2]


@pytest.mark.heavy
def test_int8_finds_the_same_entities_whatever_the_batch(quantized, ner):
    found = quantized(TEXTS)
    assert_same_entities(found, ner(TEXTS), tolerance=0.02)
    assert [keys(quantized(text)) for text in TEXTS] == list(map(keys, found))
    exact, rough, alone = first_logits(ner, TEXTS), first_logits(quantized, TEXTS), first_logits(quantized, TEXTS[:1])
    assert 1e-5 < np.linalg.norm(rough - exact) / np.linalg.norm(exact) < 0.02
    assert np.linalg.norm(alone - rough) < 0.1 * np.linalg.norm(alone - exact)


@pytest.mark.heavy
def test_an_int8_pipeline_cannot_be_saved_or_pickled(quantized, tmp_path):
    with pytest.raises(InputError, match="cannot be saved"):
        quantized.save_pretrained(tmp_path)
    with pytest.raises(InputError, match="cannot be pickled"):
        pickle.dumps(quantized)


@pytest.mark.heavy
@pytest.mark.parametrize("kind", ["w2ner", "fgn"])
def test_an_int8_export_prints_both_scores_and_is_the_int8_pipeline(
    w2fgn, checkpoint_of, quantized, corpus_file, tmp_path, kind
):
    flags = ["--quantize=int8", "--validation_file", corpus_file]
    status, output, _ = w2fgn("export", checkpoint_of(kind), tmp_path / "small", *flags)
    scores = [line.split()[-1] for line in output.splitlines() if line.startswith("F1")]
    assert status == 0 and scores == [scores[0]] * 2 and float(scores[0]) > 50
    ner = load_pipeline(tmp_path / "small")
    assert_same_entities([ner(text) for text in TEXTS], ner(TEXTS), tolerance=1e-3)
    if kind == "w2ner":
        assert ner(TEXTS) == quantized(TEXTS)


@pytest.fixture
def export(checkpoint, quantized, tmp_path, monkeypatch):
    """Export the checkpoint with other settings, from the graph that is traced already."""
    traced = SimpleNamespace(save=lambda path: path.write_bytes(quantized.session._model_bytes))
    monkeypatch.setattr(writing, "trace_network", lambda *args, **kwargs: traced)
    path = shutil.copytree(checkpoint, tmp_path / "model") / "processor_config.json"

    def export(validation, **settings):
        path.write_text(json.dumps(json.loads(path.read_bytes()) | settings))
        return export_model(path.parent, tmp_path / "export", quantize="int8", validation=validation)

    return export


@pytest.mark.heavy
@pytest.mark.parametrize(("validation", "texts"), [(CORPUS * 3, "validation"), (None, "made-up")])
def test_int8_is_refused_if_it_changes_too_many_entities(export, tmp_path, monkeypatch, validation, texts):
    """The logits are as near as ever."""
    monkeypatch.setattr(writing, "made_up_texts", lambda *args: TEXTS * 3)  # it finds little in any other text
    monkeypatch.setattr(writing.ExportedPipeline, "defaults", {"threshold": 1})
    with pytest.raises(InputError, match=rf"loses (\d+) of the \1 entities .* {texts} texts, and adds 0. .*too many"):
        export(validation, calibration=None)
    assert not (tmp_path / "export").exists()


@pytest.mark.parametrize(("texts", "most"), [("validation", 15), ("made-up", 35)])
def test_how_many_entities_may_change(texts, most):
    def found(count, label):
        return [[{"entity_group": label, "spans": [[0, 1]]}]] * count

    wanted, moved = found(100, "A"), most // 2
    counts = check_changes(found(moved, "B") + wanted[moved:], wanted, texts)
    assert counts == {"entities": 100, "lost": moved, "added": moved}
    with pytest.raises(InputError, match="too many"):
        check_changes(found(moved + 1, "B") + wanted[moved + 1 :], wanted, texts)


@pytest.mark.heavy
def test_an_aim_is_met_again_after_int8(export, tmp_path):
    report = export(CORPUS, aim={"min_recall": 1.0}, threshold=1.0, calibration=None)
    ner = load_pipeline(tmp_path / "export")
    assert (report["recall"], report["f1"], report["checkpoint_f1"]) == (1, 1, 0)
    assert list(map(keys, ner(TEXTS))) == [keys(row["entities"]) for row in CORPUS]
    assert ner.processor.aim == {"min_recall": 1.0}


@pytest.mark.heavy
def test_an_aim_that_cannot_be_met_again_or_cannot_be_tried_is_refused(export, tmp_path):
    unknown = {"text": "Mira", "entities": [{"entity_group": "Other", "spans": [[0, 4]]}]}
    with pytest.raises(InputError, match=r"recall of 100\.0%, but in int8 it reaches 91\.7%"):
        export([*CORPUS, unknown], aim={"min_recall": 1.0})
    for untried in (lambda: export(None), lambda: load_pipeline(tmp_path / "model", quantize="int8")):
        with pytest.raises(InputError, match=r"recall of 100\.0%, which it may miss in int8.*--validation_file"):
            untried()
    assert not (tmp_path / "export").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [({"quantize": "int4"}, "must be int8"), ({"device": 0}, "CPU"), ({"dtype": "float16"}, "dtype")],
)
def test_what_int8_cannot_do_is_refused(checkpoint, options, message):
    with pytest.raises(InputError, match=message):
        load_pipeline(checkpoint, **{"quantize": "int8"} | options)


def test_without_onnx_the_message_names_the_extra(checkpoint, monkeypatch):
    monkeypatch.setattr(graph, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"In a clone of hf_w2fgn, run: pip install '\.\[export\]'"):
        load_pipeline(checkpoint, quantize="int8")


@pytest.mark.slow
@pytest.mark.parametrize("family", ["roberta", "xlm-roberta", "electra", "deberta-v2", "distilbert", "modernbert"])
def test_other_encoders_convert(family):
    torch.manual_seed(0)
    config = AutoConfig.for_model(family, num_hidden_layers=2, hidden_size=48, num_attention_heads=2)
    model = FGNModel(FGNConfig(encoder_config=config, entity_types=["A"], use_glyphs=False, use_bilstm=False)).eval()
    session = open_session(graph.trace_network(copy.deepcopy(model), int8=True).model_proto.SerializeToString())
    for shape in ((1, 3), (3, 200)):
        mask = torch.ones(shape, dtype=torch.long).tril(150)
        inputs = {"input_ids": torch.randint(5, 99, shape), "attention_mask": mask, "word_mask": mask}
        inputs["piece_to_word"] = mask.cumsum(1) * mask - 1
        rough = session.run(["logits"], {name: tensor.numpy() for name, tensor in inputs.items()})[0]
        exact = model(**inputs).logits[mask.bool()]
        assert (torch.from_numpy(rough)[mask.bool()] - exact).norm() / exact.norm() < 0.03
