import pytest
import torch

from hf_w2fgn.core.device_operations import DeviceBiLSTM


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("lengths", [[5], [5, 5], [3, 3], [5, 3]])
def test_the_lstm_follows_float32_under_autocast(lengths, dtype):
    """Rows of one length take a path in torch that fails on a CPU with no instructions for the type."""
    torch.manual_seed(0)
    layer = DeviceBiLSTM(input_size=8, hidden_size=8)
    words, mask = torch.randn(len(lengths), 5, 8), torch.arange(5) < torch.tensor(lengths)[:, None]

    def states_and_gradients(mixed):
        with torch.autocast("cpu", dtype, enabled=mixed):
            states = layer(words, mask).float()
        return states, *torch.autograd.grad(states.square().sum(), list(layer.parameters()))

    for half, full in zip(states_and_gradients(True), states_and_gradients(False), strict=True):
        assert (half - full).norm() < 0.05 * full.norm()
