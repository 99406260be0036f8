"""Editing a layer's `forward` changes what runs, whichever fast path calls it."""

import json
from inspect import getmembers, isclass

import pytest
import torch
from helpers import ROOT, TEXTS, assert_same_entities, build, scramble
from torch.utils._pytree import tree_map_only

from hf_w2fgn import W2FGNPipeline, export_model, load_pipeline
from hf_w2fgn.core import device_grid_tiles, layers_crf, layers_glyph, layers_grid, layers_word

pytestmark = pytest.mark.filterwarnings("ignore:A window's grid")


def layers_of(*modules):
    owned = (cls for module in modules for _, cls in getmembers(module, isclass) if cls.__module__ == module.__name__)
    return [cls for cls in owned if "forward" in vars(cls)]


LAYERS = {"w2ner": layers_of(layers_word, layers_grid), "fgn": layers_of(layers_word, layers_glyph, layers_crf)}


def edit(monkeypatch, layer):
    """Bend each number that the layer returns. The list gets, for each call, whether a graph was being traced."""
    forward, calls = layer.forward, []

    def edited(*args):
        calls.append(torch.compiler.is_exporting())
        outputs = forward(*args)
        return tree_map_only(torch.Tensor, lambda out: 1.2 * out + 0.05 if out.is_floating_point() else out, outputs)

    monkeypatch.setattr(layer, "forward", edited)
    return calls


def test_every_box_of_the_papers_is_among_the_layers():
    names = {layer.__name__ for layers in LAYERS.values() for layer in layers}
    assert names >= {"BiLSTM", "ConditionalLayerNorm", "GridProjection", "DilatedConvolutions", "CoPredictor"}
    assert names >= {"CGSCNN", "OutOfSyncWindow", "OuterProduct", "SliceAttention", "GlyphFusion", "CRF"}


@pytest.mark.parametrize(("kind", "in_tiles"), [("w2ner", False), ("w2ner", True), ("fgn", False)])
def test_each_edited_layer_changes_the_scores_and_the_loss(monkeypatch, kind, in_tiles):
    if in_tiles:
        for name in ("TILE_CELLS", "TILE_ROWS"):
            monkeypatch.setattr(device_grid_tiles, name, 1)
    folder = ROOT / "tests/formats/3" / kind
    ner, text = load_pipeline(folder, device="cpu"), json.loads((folder / "entities.jsonl").read_bytes())["text"]

    def run():
        scores = [entity["score"] for entity in ner(text)]
        torch.manual_seed(0)
        return scores, ner.model.train()(**ner.processor(text, [])).loss.item()

    scores, loss = run()
    assert scores and run() == (scores, loss)
    for layer in LAYERS[kind]:
        with monkeypatch.context() as patch:
            edit(patch, layer)
            other_scores, other_loss = run()
        assert other_scores != scores and other_loss != loss, layer


@pytest.mark.heavy
def test_an_export_holds_every_edited_layer(encoder, monkeypatch, tmp_path):
    model, processor = build(encoder, kind="glyph_w2ner")
    ner = W2FGNPipeline(scramble(model), processor, device="cpu")
    ner.save_pretrained(tmp_path / "model")
    options = {"allow_gaps": False, "threshold": 0.3}
    before = ner(TEXTS, **options)
    calls = {layer: edit(monkeypatch, layer) for layer in layers_of(layers_word, layers_grid, layers_glyph)}
    export_model(tmp_path / "model", tmp_path / "export")
    assert [layer for layer, traced in calls.items() if not any(traced)] == []
    edited = ner(TEXTS, **options)
    assert any(edited) and edited != before
    assert_same_entities(load_pipeline(tmp_path / "export")(TEXTS, **options), edited, tolerance=1e-3)
