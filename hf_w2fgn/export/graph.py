"""A whole network, from the tagger's arrays to those that it decodes, in the form that ONNX Runtime runs fastest.

Shapes: B batch, L words, H word width, C channels, N cells.
"""

import logging
import warnings
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..core.errors import InputError
from ..core.layers_glyph import CGSCNN
from ..core.layers_grid import distance_ids
from ..core.layers_word import BiLSTM
from ..core.picking import pick_cells
from ..core.tiling_glyph import ChunkedCGSCNN
from ..core.tiling_grid import projection_factors
from .quantizing import LINEAR, Int8Linear, quantize_layers


class OnnxBiLSTM(nn.Module):
    """One call of ONNX's LSTM, which takes the rows' lengths. torch's exporter would fix the length."""

    def __init__(self, layer: BiLSTM) -> None:
        super().__init__()
        self.sum_directions, self.size = layer.sum_directions, layer.lstm.hidden_size

        def stacked(name: str) -> Tensor:  # torch orders the gates i f c o, and ONNX i o f c
            both = torch.stack([getattr(layer.lstm, f"{name}_l0{way}").detach() for way in ("", "_reverse")])
            return both.unflatten(1, (4, -1))[:, [0, 3, 1, 2]].flatten(1, 2)

        self.inputs, self.states = nn.Buffer(stacked("weight_ih")), nn.Buffer(stacked("weight_hh"))
        self.biases = nn.Buffer(torch.cat([stacked("bias_ih"), stacked("bias_hh")], 1))

    def forward(self, words: Tensor, word_mask: Tensor) -> Tensor:
        operands = [words.transpose(0, 1), self.inputs, self.states, self.biases, word_mask.sum(1).int()]
        settings: dict[str, Any] = {"direction": "bidirectional", "hidden_size": self.size}
        shape = (words.shape[1], 2, words.shape[0], self.size)
        both = torch.onnx.ops.symbolic("LSTM", operands, settings, dtype=words.dtype, shape=shape).permute(2, 0, 1, 3)
        return both.sum(2) if self.sum_directions else both.flatten(2)


class StripCNN(nn.Module):
    """CGS-CNN on one strip of all the rows, with a blank after each. ONNX Runtime's 3-D convolution is slow."""

    def __init__(self, cnn: CGSCNN) -> None:
        super().__init__()
        self.cnn = cnn

    def forward(self, glyphs: Tensor, mask: Tensor) -> Tensor:
        real = functional.pad(functional.pad(mask.float(), (0, 1)).flatten(), (2, 2))
        strip = functional.pad(functional.pad(glyphs, (0, 0, 0, 0, 0, 1)).flatten(0, 1), (0, 0, 0, 0, 2, 2))
        vectors = ChunkedCGSCNN.encode_strip(self.cnn, strip[:, None] * real[:, None, None, None], real)  # type: ignore[arg-type]
        return vectors.reshape(mask.shape[0], mask.shape[1] + 1, -1)[:, :-1] * mask[..., None]


class Network(nn.Module):
    """It uses up the model that it is given."""

    def __init__(self, model: Any, *, int8: bool) -> None:
        super().__init__()
        self.model, self.grid = model, model.config.label_scheme == "grid"
        if model.bilstm is not None:
            model.bilstm = OnnxBiLSTM(model.bilstm)
        if model.fusion is not None:
            model.fusion.cnn = StripCNN(model.fusion.cnn)
        if int8:
            quantize_layers(model)

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        piece_to_word: Tensor,
        word_mask: Tensor,
        glyphs: Tensor | None = None,
        glyph_to_word: Tensor | None = None,
        gaps: Any = None,
        margin: Any = None,
        max_length: Any = None,
    ) -> tuple[Tensor, ...]:
        model, mask = self.model, word_mask.bool()
        words = model.add_glyphs(
            model.encode_words(input_ids, attention_mask, piece_to_word, mask), mask, glyphs, glyph_to_word
        )
        attributes = model.score_attributes(words).values()
        words = words if model.bilstm is None else model.bilstm(words, mask)
        if not self.grid:
            return model.classifier(words), model.crf.transitions.clone(), *attributes
        cells = model.convolutions(self.project(words), mask[:, :, None] & mask[:, None, :]).flatten(0, 2)
        biaffine = model.predictor.score_words(words).flatten(0, 2)

        def score(wanted: Tensor) -> Tensor:
            places = wanted.flatten().nonzero()[:, 0]
            return model.predictor.score_cells(cells.index_select(0, places)) + biaffine.index_select(0, places)

        return *pick_cells(score, mask, gaps, margin, max_length), *attributes

    def project(self, words: Tensor) -> Tensor:
        """[B, L, H] -> [B, L, L, C], with the weights folded into the rows and the channels first in memory."""
        table, normed, gain, bias = projection_factors(self.model, words)
        weight = self.model.projection.linear.weight[:, -gain.shape[-1] :]
        cells = ((normed[:, None] * weight[:, None]).flatten(1, 2) @ gain.mT).unflatten(1, (len(weight), -1))
        pairs = functional.embedding(distance_ids(words.shape[1]), table[0]).permute(2, 0, 1)
        return functional.gelu(cells + pairs + bias.mT[:, :, None]).permute(0, 2, 3, 1)


def check_onnx(use: str) -> None:
    if not all(map(find_spec, ("onnxruntime", "onnxscript"))):
        raise InputError(f"{use} needs ONNX and ONNX Runtime. In a clone of hf_w2fgn, run: pip install '.[export]'")


def trace_network(model: Any, *, int8: bool) -> Any:
    """The ONNX program of a float32 model on the CPU, which it uses up."""
    network = Network(model, int8=int8).eval()
    # No two sizes are alike, or the exporter could take them for one.
    example = {
        "input_ids": torch.ones(2, 7).long(),
        "attention_mask": torch.ones(2, 7).long().tril(5),
        "piece_to_word": torch.arange(7).clamp(max=4).repeat(2, 1),
        "word_mask": torch.ones(2, 5).long(),
    }
    if model.fusion is not None:
        example["glyphs"] = torch.zeros(2, 9, 50, 50, dtype=torch.uint8)
        example["glyph_to_word"] = torch.arange(9).clamp(max=4).repeat(2, 1)
    if network.grid:
        example |= {"gaps": torch.tensor([True]), "margin": torch.tensor([0.0]), "max_length": torch.tensor([5])}
    outputs = ["cells", "logits"] if network.grid else ["logits", "transitions"]
    return _trace(network, example, outputs + ["attribute_logits"] * (model.attribute_head is not None))


def _trace(module: nn.Module, example: dict[str, Tensor], outputs: list[str]) -> Any:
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
