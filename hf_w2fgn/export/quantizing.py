"""The layers that an ONNX graph runs in 8-bit integers.

torch's own dynamic quantisation is deprecated, and torchao's is far slower than float32 on a CPU without VNNI.
"""

from typing import Any

import torch
from torch import Tensor, nn

LARGEST_WEIGHT = 64  # x86 without VNNI adds pairs of products in 16 bits, and 2 * 255 * 64 just fits

# Each piece gets a scale of its own. ONNX Runtime's quantiser takes one for a whole batch, which doubles the error
# and makes a text's entities depend on its neighbours.
LINEAR = """
<domain: "w2fgn", opset_import: ["": 20, "com.microsoft": 1]>
Linear (inputs, weight, scale, bias) => (outputs) {
    last = Constant <value = int64[1] {-1}> ()
    one = Constant <value = float {1}> ()
    tiny = Constant <value = float {1e-12}> ()
    top = Constant <value = float {127}> ()
    zero_point = Constant <value = uint8 {128}> ()
    high = ReduceMax (inputs, last)
    low = ReduceMin (inputs, last)
    depth = Neg (low)
    largest = Max (high, depth, tiny)
    step = Div (largest, top)
    scaled = Div (inputs, step)
    levels = QuantizeLinear (scaled, one, zero_point)
    products = com.microsoft.MatMulIntegerToFloat (levels, weight, one, scale, zero_point)
    restored = Mul (products, step)
    outputs = Add (restored, bias)
}
"""


class Int8Linear(nn.Module):
    """Exports as one call of LINEAR, which is quicker than tracing its steps. It cannot run in torch."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weight = linear.weight.detach()
        self.scale = nn.Buffer(weight.abs().amax(1).clamp(min=1e-12) / LARGEST_WEIGHT)
        self.weight = nn.Buffer((weight.T / self.scale).round().to(torch.int8).contiguous())
        self.bias = nn.Buffer(torch.zeros(len(weight)) if linear.bias is None else linear.bias.detach())

    def forward(self, inputs: Tensor) -> Tensor:
        shape = (*inputs.shape[:-1], len(self.scale))
        operands = [inputs, self.weight, self.scale, self.bias]
        return torch.onnx.ops.symbolic("w2fgn::Linear", operands, dtype=inputs.dtype, shape=shape, version=1)


class Int8Embedding(nn.Module):
    """A quarter of the size, with a scale for each row."""

    def __init__(self, embedding: nn.Embedding) -> None:
        super().__init__()
        weight = embedding.weight.detach()
        self.scale = nn.Buffer(weight.abs().amax(1, keepdim=True).clamp(min=1e-12) / 127)
        self.weight = nn.Buffer((weight / self.scale).round().to(torch.int8))

    def forward(self, ids: Tensor) -> Tensor:
        return nn.functional.embedding(ids, self.weight).float() * nn.functional.embedding(ids, self.scale)


def quantize_layers(model: Any) -> None:
    """Replace the encoder's linear layers and its embedding, and the keys of Slice-Attention."""
    for name, layer in list(model.named_modules()):
        if isinstance(layer, nn.Linear) and name.startswith(("encoder.", "fusion.")):
            model.set_submodule(name, Int8Linear(layer))
    if type(embedding := model.get_input_embeddings()) is nn.Embedding:
        model.set_input_embeddings(Int8Embedding(embedding))
