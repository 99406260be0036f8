"""A whole network, from the tagger's arrays to those that it decodes, in the form that ONNX Runtime runs fastest."""

import logging
import warnings
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn

from ..core.decoding_options import Search
from ..core.errors import InputError
from ..core.layers_word import BiLSTM
from ..core.modeling_encoders import is_tiny
from ..runtime.exported import TINY
from .quantizing import LINEAR, Int8Linear, quantize_layers


class OnnxBiLSTM(BiLSTM):
    """One call of ONNX's LSTM, which takes the rows' lengths. torch's exporter would fix the length."""

    def __init__(self, layer: BiLSTM) -> None:
        nn.Module.__init__(self)
        self.sum_directions, self.size = layer.sum_directions, layer.lstm.hidden_size

        def stacked(name: str) -> Tensor:  # torch orders the gates i f c o, and ONNX i o f c
            both = torch.stack([getattr(layer.lstm, f"{name}_l0{way}").detach() for way in ("", "_reverse")])
            return both.unflatten(1, (4, -1))[:, [0, 3, 1, 2]].flatten(1, 2)

        self.inputs, self.states = nn.Buffer(stacked("weight_ih")), nn.Buffer(stacked("weight_hh"))
        self.biases = nn.Buffer(torch.cat([stacked("bias_ih"), stacked("bias_hh")], 1))

    def both_ways(self, words: Tensor, word_mask: Tensor) -> Tensor:
        operands = [words.transpose(0, 1), self.inputs, self.states, self.biases, word_mask.sum(1).int()]
        settings: dict[str, Any] = {"direction": "bidirectional", "hidden_size": self.size}
        shape = (words.shape[1], 2, words.shape[0], self.size)
        both = torch.onnx.ops.symbolic("LSTM", operands, settings, dtype=words.dtype, shape=shape)
        return both.permute(2, 0, 1, 3).flatten(2)


class Network(nn.Module):
    """The model's own `forward`, and then what decoding needs of its outputs."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, arrays: dict[str, Tensor]) -> dict[str, Tensor]:
        inputs = dict(arrays)
        search = Search(inputs.pop("gaps"), inputs.pop("margin"), inputs.pop("max_length"))
        return self.model(**inputs, search=search, return_dict=True).pick(inputs["word_mask"].bool(), search)


def check_onnx(use: str) -> None:
    if not all(map(find_spec, ("onnxruntime", "onnxscript"))):
        raise InputError(f"{use} needs ONNX and ONNX Runtime. In a clone of hf_w2fgn, run: pip install '.[export]'")


def trace_network(model: Any, *, int8: bool) -> Any:
    """The ONNX program of a float32 model on the CPU, which it uses up."""
    # No two sizes are alike, or the exporter could take them for one.
    example = {
        "gaps": torch.tensor([True]),
        "margin": torch.tensor([0.0]),
        "max_length": torch.tensor([5]),
        "input_ids": torch.ones(2, 7).long(),
        "attention_mask": torch.ones(2, 7).long().tril(5),
        "piece_to_word": torch.arange(7).clamp(max=4).repeat(2, 1),
        "word_mask": torch.ones(2, 5).long(),
    }
    if model.fusion is not None:
        example["glyphs"] = torch.zeros(2, 9, 50, 50, dtype=torch.uint8)
        example["glyph_to_word"] = torch.arange(9).clamp(max=4).repeat(2, 1)
    model.encoder.set_attn_implementation("eager")  # the graph of the other form looks for NaN in each attention score
    network = Network(model).eval()
    with torch.no_grad():
        outputs = list(network(example))
    if model.bilstm is not None:
        model.bilstm = OnnxBiLSTM(model.bilstm)
    if int8:
        quantize_layers(model)
    program = _trace(network, example, outputs)
    if is_tiny(model.config.encoder_config):
        program.model.metadata_props[TINY] = "true"
    return program


def _trace(module: nn.Module, example: dict[str, Tensor], outputs: list[str]) -> Any:
    """The ONNX program of a module. The first two axes of each input may have any size."""
    import onnx.parser
    from onnxscript import ir

    axes = {
        name: dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC) if tensor.ndim > 1 else None
        for name, tensor in example.items()
    }
    logging.getLogger("torch.onnx._internal.exporter._registration").setLevel(logging.ERROR)  # it misses torchvision
    logging.getLogger("onnx_ir._convenience").setLevel(logging.ERROR)  # it guesses the type of an empty list
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            program: Any = torch.onnx.export(
                module,
                kwargs={"arrays": example},
                dynamic_shapes={"arrays": axes},
                input_names=list(example),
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
