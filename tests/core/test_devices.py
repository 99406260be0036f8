import random
from types import SimpleNamespace

import pytest
import torch
from accelerate import cpu_offload
from helpers import FLAT_CORPUS, KINDS, TEXTS, assert_same_entities, build, document, scramble
from torch.testing import assert_close

from hf_w2fgn import W2FGNPipeline
from hf_w2fgn.core import (
    device_factors,
    device_glyph_chunks,
    device_grid_tiles,
    device_operations,
    layers_crf,
    modeling_w2fgn,
)
from hf_w2fgn.core.device_operations import DeviceBiLSTM, Dropout, length_groups, to_device
from hf_w2fgn.core.layers_word import BiLSTM
from hf_w2fgn.core.scheme_grid import GridScheme
from hf_w2fgn.core.text_batches import ACCELERATOR_BUDGET, Word, plan_batches


def as_on_an_accelerator(monkeypatch):
    for module in (device_operations, device_factors, layers_crf, modeling_w2fgn, device_grid_tiles):
        monkeypatch.setattr(module, "is_cpu", lambda tensor: False)


def head_inputs(encoder, kind):
    model, processor = build(encoder, kind=kind)
    rows = [*FLAT_CORPUS[1:4], document("")]
    inputs = dict(processor([row["text"] for row in rows], [row["entities"] for row in rows]))
    return model, inputs | {"word_states": torch.randn(*inputs["word_mask"].shape, 32, dtype=torch.float64)}


@pytest.mark.parametrize("way", ["accelerator", "compiler"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_way_gives_the_same_logits_and_gradients(encoder, kind, way, monkeypatch):
    monkeypatch.setattr(device_glyph_chunks, "CHUNK", 24)  # so that a CPU takes these rows in parts
    model, inputs = head_inputs(encoder, kind)
    scramble(model).double().eval()
    head = [weight for name, weight in model.named_parameters() if not name.startswith("encoder.")]

    def run():
        outputs = model(**inputs)
        return outputs.logits[inputs["labels"] != -100], torch.autograd.grad(outputs.loss, head)

    expected = run()
    as_on_an_accelerator(monkeypatch)
    monkeypatch.setattr(torch.compiler, "is_compiling", lambda: way == "compiler")
    assert_close(run(), expected)


@pytest.mark.parametrize("way", ["cpu", "accelerator"])
@pytest.mark.parametrize("summed", [False, True])
def test_the_bilstm_equals_torchs_on_packed_rows_and_reads_each_row_once(monkeypatch, way, summed):
    plain, fast = (kind(input_size=5, hidden_size=6, sum_directions=summed).double() for kind in (BiLSTM, DeviceBiLSTM))
    fast.load_state_dict(plain.state_dict())
    words, mask = torch.randn(4, 7, 5).double().requires_grad_(), torch.arange(7) < torch.tensor([[3], [7], [0], [1]])

    def run(layer):
        states = layer(words, mask)
        return states, torch.autograd.grad(states.sin().sum(), [words, *layer.parameters()])

    expected, lstm, rows = run(plain), torch.lstm, []
    monkeypatch.setattr(device_operations, "is_cpu", lambda tensor: way == "cpu")
    monkeypatch.setattr(torch, "lstm", lambda *args: rows.append(len(args[0])) or lstm(*args))
    assert_close(run(fast), expected)
    assert rows == ([4, 4] if way == "cpu" else [4])


@pytest.mark.filterwarnings("ignore:A window's grid")
@pytest.mark.parametrize("kind", KINDS)
def test_an_accelerator_gets_few_shapes_and_finds_the_same(encoder, kind, monkeypatch):
    model, processor = build(encoder, kind=kind)
    ner = W2FGNPipeline(scramble(model).double(), processor, device="cpu", window_size=62)
    texts = [" ".join(random.Random(length).choices("abcdefg", k=length)) for length in range(2, 63, 7)]
    expected, shapes = list(map(ner, texts)), {}

    def record(layer, args, output):
        shapes.setdefault(layer, set()).add(args[0].shape)

    for layer in model.modules():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.Conv3d) or layer is model.get_input_embeddings():
            layer.register_forward_hook(record)
    as_on_an_accelerator(monkeypatch)
    assert any(expected)
    assert_same_entities(list(map(ner, texts)), expected)
    assert len(shapes) > 3 and set(map(len, shapes.values())) == {4}


@pytest.mark.filterwarnings("ignore:A window's grid")
def test_on_an_accelerator_a_limit_on_the_length_saves_cells(encoder, monkeypatch):
    model, processor = build(encoder)
    ner, cells = W2FGNPipeline(scramble(model), processor, device="cpu", window_size=60), []
    model.predictor.register_forward_hook(lambda layer, args, output: cells.append(len(output)))
    as_on_an_accelerator(monkeypatch)
    for options in ({}, {"max_entity_length": 2}):
        ner("a " * 60, **options)
    assert cells == [60 * 60, 60 + 2 * 59]


@pytest.mark.parametrize("checkpointing", [False, True])
def test_cudnns_attention_is_off_in_the_encoder_unless_it_runs_again_later(encoder, monkeypatch, checkpointing):
    model, processor = build(encoder)
    seen, is_on = [], torch.backends.cuda.cudnn_sdp_enabled
    model.encoder.encoder.layer[0].attention.register_forward_pre_hook(lambda layer, args: seen.append(is_on()))
    if checkpointing:
        model.gradient_checkpointing_enable()
    as_on_an_accelerator(monkeypatch)
    model(**processor(TEXTS[0], [])).loss.backward()
    assert seen == ([True, True] if checkpointing else [False]) and is_on()


def test_a_layout_from_tagging_serves_training(encoder):
    model, inputs = head_inputs(encoder, "w2ner")
    device_grid_tiles._kept_layout.cache_clear()
    with torch.inference_mode():
        model(**inputs)
    model(**inputs).loss.backward()
    assert device_grid_tiles._kept_layout.cache_info().hits and model.projection.linear.weight.grad.any()


@pytest.mark.parametrize(("device", "waits"), [("cuda", False), ("mps", True), ("xpu", True)])
def test_only_cuda_gets_a_copy_that_does_not_wait(device, waits):
    assert to_device(SimpleNamespace(to=lambda _, non_blocking: not non_blocking), torch.device(device)) == waits


@pytest.mark.parametrize("kind", KINDS)
def test_the_head_never_waits_for_an_accelerator(encoder, kind):
    """The meta device holds no values, so it fails on any step that would bring one to the host."""
    model, inputs = head_inputs(encoder, kind)
    outputs = model.to("meta")(**{name: tensor.to("meta") for name, tensor in inputs.items()})
    assert outputs.loss.is_meta and outputs.logits.shape[:-1] == inputs["labels"].shape


@pytest.mark.parametrize("kind", KINDS)
def test_an_offloaded_model_gives_the_same_logits(encoder, kind):
    model, processor = build(encoder, kind=kind)
    inputs = processor(TEXTS[0])
    with torch.no_grad():
        expected = scramble(model).eval()(**inputs)
        offloaded = cpu_offload(model, execution_device=torch.device("cpu"))
        assert all(weight.is_meta for weight in offloaded.parameters())
        assert_close(dict(offloaded(**inputs)), dict(expected), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_a_data_parallel_replica_runs(encoder, kind):
    """As `torch.nn.parallel.replicate` makes it: the weights are plain attributes, and it has no parameters."""

    def replica(module):
        copy = module._replicate_for_data_parallel()
        for name, child in module._modules.items():
            copy._modules[name] = child and replica(child)
        for name, weight in module._parameters.items():
            setattr(copy, name, None if weight is None else weight.clone())
        return copy

    model, inputs = head_inputs(encoder, kind)
    copy = replica(model.eval())
    assert not list(copy.parameters())
    assert_close(copy(**inputs).loss, model(**inputs).loss)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.heavy
def test_the_network_compiles_as_one_graph(encoder, kind):
    model, processor = build(encoder, kind=kind)
    inputs = dict(processor(TEXTS[0]))
    with torch.no_grad(), torch._dynamo.config.patch(allow_rnn=True):
        expected = scramble(model).eval()(**inputs).logits  # a first call also lets transformers set its hooks
        compiled = torch.compile(model, backend="eager", fullgraph=True)
        assert_close(compiled(**inputs).logits, expected, atol=1e-4, rtol=1e-4)


def test_the_encoder_skips_padding_with_the_same_values_and_gradients(encoder, monkeypatch):
    model, processor = build(encoder)
    inputs, shapes = processor(["a b " * 30, "", *TEXTS, "a " * 58]), []
    model.double().encoder.register_forward_hook(lambda module, args, output: shapes.append(output[0].shape[:2]))

    def run():
        words = model.encode_words(**inputs)
        return words, torch.autograd.grad(words.sin().sum(), list(model.encoder.parameters()))

    grouped = run()
    assert [shape[0] for shape in shapes] == [7, 2]
    monkeypatch.setattr(modeling_w2fgn, "ENCODER_OVERHEAD", 10**6)
    assert_close(grouped, run())


@pytest.mark.parametrize("seed", range(10))
def test_groups_hold_each_row_once_in_order_of_cost(seed):
    costs = random.Random(seed).choices(range(1, 200), k=1 + 3 * seed)
    order = [row for group in length_groups(costs, 50) for row in group]
    assert sorted(order) == list(range(len(costs))) and [costs[row] for row in order] == sorted(costs)


@pytest.mark.filterwarnings("ignore:A window's grid holds")
@pytest.mark.parametrize("cells", [30 * 3, 30 * 16, 10_000])
@pytest.mark.parametrize("options", [{}, {"allow_gaps": False}, {"max_entity_length": 4}], ids=str)
def test_skipping_cells_changes_no_entity(encoder, monkeypatch, cells, options):
    model, processor = build(encoder, dilations=[1, 2])
    ner = W2FGNPipeline(scramble(model).double(), processor, device="cpu", window_size=60, batch_size=4)
    texts = [" ".join(random.Random(length).choices("abcdefg", k=length)) for length in (1, 7, 8, 30, 41, 60)]
    logits = model.eval()(**processor(texts[-1])).logits
    with torch.no_grad():  # so that about a tenth of the cells are THW, and as many NNW
        bias = model.predictor.classifier.bias
        bias[1] -= (logits[..., 1] - logits[..., 0]).quantile(0.8)
        bias[2:] -= (logits[..., 2:].amax(-1) - logits[..., 0]).quantile(0.9)
    with monkeypatch.context() as patch:
        for name, value in {"TILE_CELLS": cells, "TILE_ROWS": 1}.items():
            patch.setattr(device_grid_tiles, name, value)
        skipping = ner(texts, **options)
    assert any(entity["end"] - entity["start"] > 1 for row in skipping for entity in row)
    shapes = []
    model.register_forward_hook(lambda module, args, output: shapes.append(output.logits.shape))
    assert_same_entities(skipping, ner(texts, **options))
    assert shapes[-1] == (2, 60, 60, 6)  # a hook sees the whole grid


@pytest.mark.parametrize("rate", [0.01, 0.2, 0.5, 0.99])
def test_dropout_drops_its_share_independently_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    layer, ones = Dropout(rate), torch.ones(100_001, 5, requires_grad=True)
    values = layer(ones)
    dropped = (values == 0).float()
    assert dropped.mean(0).tolist() == pytest.approx([rate] * 5, abs=0.01)
    assert_close(dropped.T.corrcoef(), torch.eye(5), atol=0.02, rtol=0)
    assert values.unique().tolist() == pytest.approx([0, 1 / (1 - rate)], rel=1e-3)
    assert torch.autograd.grad(values.sum(), ones)[0].equal(values)
    assert not layer(ones).equal(values)
    assert layer.eval()(ones).equal(ones)


@pytest.mark.parametrize("seed", range(5))
def test_an_accelerators_batches_hold_each_row_once_and_have_few_sizes(seed):
    generator, scheme = random.Random(seed), GridScheme(["A"])
    rows = [[Word("a", [1])] * generator.randint(1, 200) for _ in range(3000)]
    *batches, last = plan_batches(rows, scheme, ACCELERATOR_BUDGET, None)
    assert sorted(index for batch in (*batches, last) for index in batch) == list(range(len(rows)))
    assert len(batches) > 10 and all(len(f"{len(batch):b}".rstrip("0")) <= 3 for batch in batches)
    assert all(len(batch) * (len(rows[batch[-1]]) + 2) <= ACCELERATOR_BUDGET.pieces for batch in (*batches, last))
