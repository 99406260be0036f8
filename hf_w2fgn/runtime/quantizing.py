"""An encoder whose linear layers run in 8-bit integers, under ONNX Runtime.

torch's own dynamic quantisation is deprecated, and torchao's is far slower than float32 on a CPU without VNNI.
"""

import logging
import warnings
from importlib.util import find_spec
from typing import Any, NoReturn

import torch
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutput

from ..core.errors import InputError
from .exported import open_session

logger = logging.getLogger(__name__)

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


def check_quantize(quantize: str, device: Any, dtype: Any) -> None:
    if quantize != "int8":
        raise InputError(f"quantize must be int8, not {quantize!r}.")
    if device not in (None, -1) and not str(device).startswith("cpu"):
        raise InputError(f"quantize=int8 runs on the CPU only, not on the device {device}. There, use dtype=bfloat16.")
    if dtype not in (None, "auto", "float32", torch.float32):
        raise InputError(f"quantize=int8 keeps the rest in float32. Remove it, or remove dtype={dtype}.")
    check_onnx("quantize=int8", "int8")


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


class LastLayers(nn.Module):
    def __init__(self, encoder: nn.Module, count: int) -> None:
        super().__init__()
        self.encoder, self.count = encoder, count

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> tuple[Tensor, ...]:
        outputs = self.encoder(input_ids=input_ids, attention_mask=attention_mask, output_hidden_states=self.count > 1)
        return outputs.hidden_states[-self.count :] if self.count > 1 else (outputs.last_hidden_state,)


class Int8Encoder(nn.Module):
    """Takes the place of `encoder`, which it uses up. It can only tag."""

    def __init__(self, encoder: Any, *, last_four: bool) -> None:
        super().__init__()
        self.config = encoder.config
        logger.info("Converting the encoder to int8. `w2fgn export --quantize int8` does that once and for all.")
        quantize_linear_layers(encoder)
        example = {"input_ids": torch.ones(2, 5, dtype=torch.long), "attention_mask": torch.ones(2, 5).long().tril(3)}
        program = trace_graph(LastLayers(encoder, 4 if last_four else 1).eval(), example)
        self.session = open_session(program.model_proto.SerializeToString(), torch.get_num_threads())

    def forward(self, input_ids: Tensor, attention_mask: Tensor | None = None, **_: object) -> BaseModelOutput:
        mask = torch.ones_like(input_ids) if attention_mask is None else attention_mask
        arrays = self.session.run(None, {"input_ids": input_ids.numpy(), "attention_mask": mask.numpy()})
        states: Any = tuple(map(torch.from_numpy, arrays))
        return BaseModelOutput(last_hidden_state=states[-1], hidden_states=states)

    def __reduce__(self) -> NoReturn:
        raise InputError("An int8 pipeline cannot be pickled. Load it in each process, or run `w2fgn export` first.")

    def state_dict(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise InputError("An int8 model cannot be saved or pushed. Load it without quantize for that.")


def quantize_linear_layers(module: nn.Module) -> None:
    for name, layer in list(module.named_modules()):
        if isinstance(layer, nn.Linear):
            module.set_submodule(name, Int8Linear(layer))


def check_onnx(use: str, extra: str) -> None:
    if not all(map(find_spec, ("onnxruntime", "onnxscript"))):
        raise InputError(f"{use} needs ONNX Runtime. Install it with: pip install 'hf_w2fgn[{extra}]'")


def trace_graph(module: nn.Module, example: dict[str, Tensor], outputs: list[str] | None = None) -> Any:
    """The ONNX program of a module. The first two axes of each input may have any size."""
    import onnx.parser
    from onnxscript import ir

    axes = {
        name: dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC) if own.ndim > 1 else None for name, own in example.items()
    }
    logging.getLogger("torch.onnx._internal.exporter._registration").setLevel(logging.ERROR)  # it misses torchvision
    logging.getLogger("onnx_ir._convenience").setLevel(logging.ERROR)  # it guesses the type of an empty list
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            program: Any = torch.onnx.export(
                module,
                kwargs=example,
                dynamic_shapes=axes,
                output_names=outputs,
                opset_version=20,
                optimize=False,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(f"This model cannot be exported to ONNX: {cause:.300}") from error
    if any(isinstance(layer, Int8Linear) for layer in module.modules()):
        linear = ir.serde.deserialize_function(onnx.parser.parse_function(LINEAR))
        program.model.functions[linear.identifier()] = linear
        program.model.opset_imports["com.microsoft"] = 1
    for node in ir.traversal.RecursiveGraphIterator(program.model.graph):
        node.metadata_props.clear()  # they hold stack traces, with local paths
    return program
