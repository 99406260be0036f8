import math
import re

import pytest
import torch
from helpers import CORPUS, TEXTS, build, scramble
from torch.nn import functional
from torch.testing import assert_close
from transformers import BertConfig

from hf_w2fgn import FGNConfig, FGNModel, W2FGNProcessor
from hf_w2fgn.core import device_glyph_chunks
from hf_w2fgn.core.configuration_slices import Slices
from hf_w2fgn.core.device_glyph_chunks import ChunkedCGSCNN
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.core.layers_glyph import CGSCNN, OuterProduct, OutOfSyncWindow, SliceAttention


def literal_cnn(cnn, glyphs):
    """[C, 50, 50] -> [C, 64], for one sentence."""
    volume = glyphs[None]
    for layer in cnn.sequence:
        volume = functional.conv3d(volume, layer.weight, layer.bias, padding="same")
    images, shapes = volume.transpose(0, 1), []
    for layer in cnn.image:
        images = functional.max_pool2d(functional.conv2d(images, layer.weight, layer.bias), 2)
        shapes.append(images.shape[1:])
    assert (len(volume), shapes) == (8, [(8, 24, 24), (16, 11, 11), (32, 5, 5), (64, 2, 2)])
    return images.amax((2, 3))


def literal_products(c, g, slices):
    kc, sc, kg, sg = slices
    count = (len(c) - kc) // sc + 1
    return torch.stack([torch.outer(c[i * sc : i * sc + kc], g[i * sg : i * sg + kg]).flatten() for i in range(count)])


def literal_attention(attention, m):
    w, b, v = attention.key.weight, attention.key.bias, attention.query[0]
    e = torch.stack([v.sigmoid() @ (w @ m_i + b).sigmoid() for m_i in m])
    normed = (e - e.mean()) / (e.var(correction=0) + 1e-5).sqrt() * attention.norm.weight + attention.norm.bias
    return sum(a_i * m_i for a_i, m_i in zip(normed.softmax(0), m, strict=True))


def assert_same_values_and_gradients(module, lean, literal):
    assert_close(lean, literal)
    direction = torch.randn_like(lean)
    weights = [weight for name, weight in module.named_parameters() if not name.startswith("crf.")]
    assert_close(*(torch.autograd.grad(side, weights, direction) for side in (lean, literal)))


@pytest.fixture(params=[CGSCNN, ChunkedCGSCNN])
def cnn(request):
    torch.manual_seed(0)
    return scramble(request.param(dropout=0.2)).double().eval()


@pytest.mark.parametrize("chunk", [1, 4, 256])
def test_cgs_cnn_is_its_formula_whatever_the_padding_and_the_batch(cnn, monkeypatch, chunk):
    monkeypatch.setattr(device_glyph_chunks, "CHUNK", chunk)
    lengths = [6, 0, 1, 3]
    glyphs = torch.rand(4, 6, 50, 50, dtype=torch.float64)  # the padding holds noise too
    mask = torch.arange(6) < torch.tensor(lengths)[:, None]
    vectors = cnn(glyphs, mask)
    assert not vectors[~mask].any()
    alone = torch.cat([literal_cnn(cnn, row[:length]) for row, length in zip(glyphs, lengths, strict=True) if length])
    assert_same_values_and_gradients(cnn, vectors[mask], alone)


def test_a_glyph_vector_depends_on_two_neighbours_each_way_and_no_other_sentence(cnn):
    glyphs = torch.rand(2, 7, 50, 50, dtype=torch.float64, requires_grad=True)
    vectors = cnn(glyphs, torch.ones(2, 7, dtype=torch.bool))
    for position, seen in [(3, [1, 2, 3, 4, 5]), (6, [4, 5, 6])]:
        (gradient,) = torch.autograd.grad(vectors[0, position].sum(), glyphs, retain_graph=True)
        assert gradient.flatten(2).any(-1).nonzero().tolist() == [[0, index] for index in seen]


def test_the_window_the_products_and_the_attention_are_their_formulas():
    torch.manual_seed(0)
    slices, c, g = Slices(96, 12, 8, 1), torch.randn(2, 768).double(), torch.randn(2, 64).double()
    cut = OutOfSyncWindow(slices=slices)(c, g)
    products = torch.stack([literal_products(*pair, slices) for pair in zip(c, g, strict=True)])
    assert products.shape == (2, 57, 768)
    assert_close(OuterProduct()(*cut), products)
    attention = scramble(SliceAttention(size=768, slices=57)).double()
    literal = torch.stack([literal_attention(attention, m) for m in products])
    assert_same_values_and_gradients(attention, attention(*cut), literal)


@pytest.mark.parametrize("off", [[], ["fusion"], ["glyphs"], ["bilstm"], ["glyphs", "fusion", "bilstm"]], ids=str)
def test_the_network_is_its_formula_with_each_switch(deep_encoder, monkeypatch, off):
    monkeypatch.setattr(device_glyph_chunks, "CHUNK", 3)
    model, processor = build(deep_encoder, kind="fgn", **{f"use_{name}": False for name in off})
    scramble(model).double().eval()
    inputs = processor("南京 abc 大学")
    states = model.encoder(inputs["input_ids"]).last_hidden_state[0]
    parts = [torch.stack([states[inputs["piece_to_word"][0] == word].amax(0) for word in range(5)])]
    if "glyphs" not in off:
        vectors = literal_cnn(model.fusion.cnn, inputs["glyphs"][0].double() / 255)
        parts.append(torch.stack([glyphs.amax(0) for glyphs in vectors.split([1, 1, 3, 1, 1])]))
    if not {"glyphs", "fusion"} & {*off}:
        products = [literal_products(c, g, model.config.slices()) for c, g in zip(*parts, strict=True)]
        parts.append(torch.stack([literal_attention(model.fusion.attention, m) for m in products]))
    words = torch.cat(parts, -1)
    if "bilstm" not in off:
        words = sum(model.bilstm.lstm(words)[0].chunk(2, -1))
    assert_same_values_and_gradients(model, model(**inputs).logits[0], model.classifier(words))


def test_the_papers_sizes_and_starting_values():
    encoder_config = BertConfig(vocab_size=8, num_hidden_layers=1, intermediate_size=8)
    model = FGNModel(FGNConfig(encoder_config=encoder_config, entity_types=["X"]))
    assert (model.config.slices(), model.config.slices().number) == ((96, 12, 8, 1), 57)
    assert (model.bilstm.lstm.input_size, model.bilstm.lstm.hidden_size) == (1600, 768)
    assert list(model.config.id2label.values()) == ["O", "B-X", "M-X", "E-X", "S-X"]
    for name, weight in model.fusion.named_parameters():
        if name.endswith("bias"):
            assert not weight.any()
        elif "norm" not in name:
            bound = math.sqrt(6 / (sum(weight.shape[:2]) * weight[0, 0].numel()))
            assert 0.9 * bound < weight.abs().max() <= bound, name


def test_every_width_gets_slices_that_cover_both_vectors():
    encoder_config = BertConfig()
    for width in range(2, 2049):
        encoder_config.hidden_size = width
        slices = FGNConfig(encoder_config=encoder_config).slices()
        kc, sc, kg, sg = slices
        assert (width - kc) / sc + 1 == (64 - kg) / sg + 1 == slices.number
        assert kc >= sc
        assert width % 64 or (kc, sc) == (8 * width / 64, width / 64)


@pytest.mark.parametrize(
    "sizes",
    [
        {"character_slice_size": 97},
        {"character_slice_stride": 14},
        {"glyph_slice_stride": 3},
        {"glyph_slice_size": 65},
        {"character_slice_size": 96, "character_slice_stride": 8},
    ],
)
def test_sizes_that_break_the_equation_get_it_and_a_choice_that_works(sizes):
    with pytest.raises(InputError, match=re.escape("(dc - kc)/sc + 1 = (dg - kg)/sg + 1")) as error:
        FGNConfig(encoder_config=BertConfig(), **sizes)
    choice = {name: int(size) for name, size in re.findall(r"(\w+)=(\d+)", str(error.value))}
    assert FGNConfig(encoder_config=BertConfig(), **choice).slices()._asdict() == choice


def test_the_first_stage_is_bert_crf_on_the_same_encoder(checkpoint_of):
    model = FGNModel.from_pretrained(checkpoint_of("fgn"))
    before = {name: value.clone() for name, value in model.state_dict().items()}
    simpler = model.first_stage()
    assert simpler.encoder is model.encoder and simpler.first_stage() is None
    assert {name.split(".")[0] for name in simpler.state_dict()} == {"encoder", "classifier", "crf"}
    assert_close(model.state_dict(), before, atol=0, rtol=0)
    assert (model.config.use_glyphs, model.encoder.config._attn_implementation) == (True, "sdpa")


def test_inputs_for_another_model_name_the_cure(encoder):
    plain = W2FGNProcessor.from_encoder_pretrained(encoder, CORPUS)
    bert_crf = build(encoder, kind="fgn", use_glyphs=False)[0]
    for call in (
        lambda: build(encoder, kind="fgn")[0](**plain(TEXTS)),
        lambda: bert_crf(**plain("a", [])),
        lambda: plain.post_process_entities(bert_crf(**plain("a")), "a"),
    ):
        with pytest.raises(InputError, match="adapt_to"):
            call()
