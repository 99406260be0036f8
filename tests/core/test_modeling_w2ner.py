import math
import random

import pytest
import torch
from helpers import CORPUS, NO_DROPOUT, TEXTS, build, scramble
from torch.nn import functional
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode
from transformers import AutoModel

from hf_w2fgn import W2NERConfig, W2NERModel
from hf_w2fgn.core import device_grid_tiles
from hf_w2fgn.core.decoding_options import Search
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.core.layers_grid import distance_ids


def literal_distance_id(d):
    return 19 if d == 0 else min(math.floor(math.log2(abs(d))) + 1, 9) + (9 if d < 0 else 0)


def literal_logits(model, inputs, channel_scale=1.0):
    """The paper's formulas, cell by cell, for one sentence."""
    length = inputs["word_mask"].shape[1]
    layers = model.encoder(inputs["input_ids"], output_hidden_states=True).hidden_states
    states = (sum(layers[-4:]) / 4 if model.config.use_last_four_layers else layers[-1])[0]
    words = torch.stack([states[inputs["piece_to_word"][0] == word].amax(0) for word in range(length)])
    h = model.bilstm.lstm(words)[0]
    cln, predictor = model.layer_norm, model.predictor

    def cell(i, j):
        norm = (h[i] - h[i].mean()) / (h[i].var(correction=0) + 1e-12).sqrt()
        v = (cln.gain + cln.gain_projection.weight @ h[j]) * norm + cln.bias + cln.bias_projection.weight @ h[j]
        distance = model.pairs.distance.weight[literal_distance_id(i - j)]
        return torch.cat([distance, model.pairs.region.weight[2 if i >= j else 1], v]) * channel_scale

    grid = torch.stack([torch.stack([cell(i, j) for j in range(length)]) for i in range(length)]).permute(2, 0, 1)
    linear = model.projection.linear
    grid = functional.gelu(functional.conv2d(grid, linear.weight[..., None, None], linear.bias))
    outputs = []
    for layer, d in zip(model.convolutions.layers, model.config.dilations, strict=True):
        grid = functional.gelu(functional.conv2d(grid, layer.weight, layer.bias, 1, d, d, len(grid)))
        outputs.append(grid)
    q = torch.cat(outputs).permute(1, 2, 0)
    s, t = (
        torch.cat([functional.gelu(mlp.linear(h)), h.new_ones(length, 1)], 1)
        for mlp in (predictor.row_mlp, predictor.column_mlp)
    )
    biaffine = torch.einsum("is,kst,jt->ijk", s, predictor.biaffine.weight, t)
    return biaffine + predictor.classifier(functional.gelu(predictor.cell_mlp.linear(q)))


def use_tiles(monkeypatch, height):
    for name, value in {"TILE_CELLS": 1, "TILE_ROWS": height}.items():
        monkeypatch.setattr(device_grid_tiles, name, value)


@pytest.mark.parametrize("in_tiles", [True, False])
@pytest.mark.parametrize("last_four", [True, False])
@pytest.mark.parametrize("text", ["Numbness in unknown toes", "abc d " * 8], ids=["short", "folded"])
def test_both_forms_have_the_literal_values_and_gradients(deep_encoder, monkeypatch, text, last_four, in_tiles):
    if in_tiles:
        use_tiles(monkeypatch, 7)
    model, processor = build(deep_encoder, **NO_DROPOUT | {"channel_dropout": 0.5}, use_last_four_layers=last_four)
    scramble(model).double()
    scales = []
    model.channel_dropout.dropout.register_forward_hook(lambda module, args, output: scales.append(output.flatten()))
    inputs = processor(text)
    lean = model(**inputs).logits[0]
    literal = literal_logits(model, inputs, scales[0])
    assert set(scales[0].tolist()) == {0.0, 2.0}
    assert_close(lean, literal)
    direction = torch.randn_like(lean)
    assert_close(*(torch.autograd.grad(logits, list(model.parameters()), direction) for logits in (lean, literal)))


def test_distance_ids():
    assert distance_ids(torch.arange(-600, 600)).tolist() == [literal_distance_id(d) for d in range(-600, 600)]


@pytest.mark.parametrize("seed", range(30))
def test_a_band_in_tiles_has_the_logits_and_gradients_of_the_whole_grid(encoder, monkeypatch, seed):
    generator = random.Random(seed)
    longest, gap = generator.choice([1, 2, 5, 16, None]), generator.choice([0, 1, 7, None])
    sizes = {"lstm_hidden_size": 8, "conv_hidden_size": 3, "biaffine_size": 4, "grid_mlp_size": 5}
    model = scramble(build(encoder, dilations=generator.choice([[1], [2, 1], [1, 2, 3]]), **sizes)[0]).double().eval()
    lengths = [generator.randint(50, 90), generator.randint(1, 50), generator.choice([0, 1, 60])]
    mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    words = torch.randn(*mask.shape, 32, dtype=torch.float64)
    alone = [
        model.run_head(words[[row], :n], mask[[row], :n], None, None, None).logits[0]
        for row, n in enumerate(lengths)
        if n
    ]

    model.config.max_entity_length, model.config.max_entity_gap = longest, gap
    if seed % 3 == 1:
        use_tiles(monkeypatch, generator.choice([1, 8, 29]))
    monkeypatch.setattr(torch.compiler, "is_compiling", lambda: seed % 3 == 2)
    banded, sides = model.run_head(words, mask, None, None, None).logits, [[], []]
    for whole, grid in zip(alone, banded, strict=False):
        below = torch.arange(len(whole))[:, None] - torch.arange(len(whole))
        inside = (below.abs() < (longest or 99)) & (-below <= (99 if gap is None else gap + 1))
        grid = grid[: len(whole), : len(whole)]
        assert grid[~inside].softmax(-1)[:, 0].eq(1).all()
        sides[0].append(whole[inside]), sides[1].append(grid[inside])
    expected, found = map(torch.cat, sides)
    assert_close(found, expected)
    with torch.no_grad():
        assert_close(model.run_head(words, mask, None, None, None).logits, banded)
    head, direction = (
        [weight for name, weight in model.named_parameters() if "encoder" not in name],
        torch.randn_like(found),
    )
    assert_close(*(torch.autograd.grad(logits, head, direction) for logits in (found, expected)))


@pytest.mark.parametrize("search", [None, Search.of()], ids=["training", "tagging"])
def test_the_work_in_a_band_grows_in_step_with_the_window(encoder, search):
    model = build(encoder, max_entity_length=16, max_entity_gap=0)[0]

    def operations(length):
        with FlopCounterMode(display=False) as counter:
            model.run_head(torch.randn(1, length, 32), torch.ones(1, length).bool(), None, None, search)
        return counter.get_total_flops()

    assert operations(1200) < 3.2 * operations(400)


def test_swapped_convolutions_that_state_no_reach_get_whole_sentences(encoder, monkeypatch):
    class RowMeans(torch.nn.Module):
        def forward(self, cells, mask):
            return (cells + cells.mean(1, keepdim=True)).repeat(1, 1, 1, 3)

    model, processor = build(encoder)
    model.convolutions, inputs = RowMeans(), processor("a b c " * 20)
    whole = scramble(model).eval()(**inputs).logits
    use_tiles(monkeypatch, 8)
    model.config.max_entity_length = 1
    assert_close(model(**inputs).logits.diagonal(0, 1, 2), whole.diagonal(0, 1, 2))


@pytest.mark.parametrize(("normalization", "count"), [("words", 5 + 9), ("cells", 5 * 5 + 9 * 9)])
def test_the_loss_is_summed_over_real_cells_and_divided(encoder, normalization, count):
    model, processor = build(encoder, loss_normalization=normalization)
    inputs = processor(TEXTS[:2], [row["entities"] for row in CORPUS[:2]])
    outputs = model(**inputs)
    real = inputs["labels"] != -100
    total = functional.cross_entropy(outputs.logits[real], inputs["labels"][real], reduction="sum")
    assert_close(outputs.loss, total / count)


def test_a_fresh_model_starts_as_documented(encoder):
    model, _ = build(encoder, none_bias=7.0)
    assert all(module.training for module in model.modules())
    assert not model.layer_norm.gain_projection.weight.any() and not model.layer_norm.bias_projection.weight.any()
    assert model.layer_norm.gain.eq(1).all() and not model.layer_norm.bias.any()
    assert model.predictor.classifier.bias.round().tolist() == [7, 0, 0, 0, 0, 0]
    assert model.convolutions.layers[0].weight.std() > 0.1
    assert model.predictor.biaffine.weight.std().item() == pytest.approx(math.sqrt(2 / (17 * (17 + 6))), rel=0.1)
    pretrained = AutoModel.from_pretrained(encoder, add_pooling_layer=False)
    assert_close(model.encoder.state_dict(), pretrained.state_dict(), atol=0, rtol=0)


def test_saving_keeps_weights_and_settings_and_no_path(encoder, tmp_path):
    model, _ = build(encoder, dilations=(1, 4), loss_normalization="cells")
    scramble(model).save_pretrained(tmp_path)
    loaded = W2NERModel.from_pretrained(tmp_path)
    assert_close(loaded.state_dict(), model.state_dict(), atol=0, rtol=0)
    assert (loaded.config.dilations, loaded.config.loss_normalization) == ([1, 4], "cells")
    assert loaded.config.label2id == {label: index for index, label in loaded.config.id2label.items()}
    assert list(loaded.config.id2label.values()) == ["NONE", "NNW", "THW-Body", "THW-LOC", "THW-ORG", "THW-Symptom"]
    assert (tmp_path / "model.safetensors").exists()
    assert str(encoder) not in (tmp_path / "config.json").read_text()


@pytest.mark.parametrize(("length", "height"), [(12, 12), (35, 35), (50, 50), (100, 40)])
def test_the_convolutions_get_the_right_gradients_under_bf16(encoder, monkeypatch, length, height):
    """Those of torch 2.13 are wrong from about 29 words, on a CPU with bf16 instructions."""
    model = build(encoder, conv_hidden_size=16)[0].eval()
    use_tiles(monkeypatch, height)
    words, mask = torch.randn(2, length, 32), torch.ones(2, length).bool()

    def gradients(dtype):
        with torch.autocast("cpu", enabled=dtype == torch.bfloat16):
            loss = model.run_head(words, mask, None, None, None).logits.float().square().sum()
        return torch.autograd.grad(loss, list(model.convolutions.parameters()))

    for half, full in zip(gradients(torch.bfloat16), gradients(torch.float32), strict=True):
        assert (half - full).norm() < 0.02 * full.norm()


@pytest.mark.parametrize(
    "setting",
    [
        {"lstm_hidden_size": 7},
        {"conv_hidden_size": 0},
        {"word_dropout": 1.0},
        {"dilations": []},
        {"dilations": [0]},
        {"loss_normalization": "mean"},
        {"max_entity_length": 0},
        {"max_entity_gap": -1},
    ],
)
def test_bad_settings_are_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        W2NERConfig(**setting)


def test_a_misspelt_setting_is_refused(encoder):
    with pytest.raises(InputError, match="no field word_drop"):
        build(encoder, word_drop=0.1)


def test_a_plain_encoder_is_not_loaded_as_a_model(encoder):
    with pytest.raises(InputError, match="from_encoder_pretrained"):
        W2NERModel.from_pretrained(encoder)
