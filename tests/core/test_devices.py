import pytest
import torch
from helpers import FLAT_CORPUS, KINDS, TEXTS, build, scramble
from torch.testing import assert_close

from hf_w2fgn.core import devices, layers_word
from hf_w2fgn.core.devices import Dropout


def head_inputs(encoder, kind):
    model, processor = build(encoder, kind=kind)
    inputs = dict(processor([*TEXTS, ""], [*(row["entities"] for row in FLAT_CORPUS), []]))
    return model, inputs | {"word_states": torch.randn(*inputs["word_mask"].shape, 32, dtype=torch.float64)}


@pytest.mark.parametrize("kind", KINDS)
def test_an_accelerators_way_gives_the_same_logits_and_gradients(encoder, kind, monkeypatch):
    model, inputs = head_inputs(encoder, kind)
    scramble(model).double().eval()
    head = [weight for name, weight in model.named_parameters() if not name.startswith("encoder.")]

    def run():
        outputs = model(**inputs)
        return outputs.logits[inputs["labels"] != -100], torch.autograd.grad(outputs.loss, head)

    expected = run()
    for module in (devices, layers_word):
        monkeypatch.setattr(module, "is_cpu", lambda tensor: False)
    assert_close(run(), expected)


@pytest.mark.parametrize("kind", KINDS)
def test_the_head_never_waits_for_an_accelerator(encoder, kind):
    """The meta device holds no values, so it fails on any step that would bring one to the host."""
    model, inputs = head_inputs(encoder, kind)
    outputs = model.to("meta")(**{name: tensor.to("meta") for name, tensor in inputs.items()})
    assert outputs.loss.is_meta and outputs.logits.shape[:-1] == inputs["labels"].shape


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
