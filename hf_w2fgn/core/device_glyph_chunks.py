"""FGN's glyph layers on chunks that stay in a cache. Each chunk goes through the `forward` in `layers_glyph`.

Shapes: B batch, C characters, L words, N images, I and O channels in and out.
"""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from .device_operations import pad_to, padded_length, part_size, worth_computing
from .layers_glyph import CGSCNN, GlorotConv2d, GlorotConv3d, GlyphFusion, SliceLayer

CHUNK = 48  # characters or words at a time: each has some hundred kilobytes of intermediate values


class PairedConv3d(GlorotConv3d):
    """3x3x3 with same padding, as a 2-D convolution that takes an image's two neighbours as more channels."""

    def forward(self, input: Tensor) -> Tensor:
        padded = functional.pad(input.permute(0, 2, 3, 4, 1), (0, 0, 1, 1, 0, 0, 1, 1))
        pairs = padded.flatten(3).unflatten(3, (-1, 2 * self.in_channels))
        stacked = torch.cat([pairs[:, :-2], pairs[:, 1:-1], pairs[:, 2:]], -1).flatten(0, 1)
        images = _convolve_pairs(stacked, self.weight, self.bias, padding=1)
        return images.unflatten(0, (input.shape[0], input.shape[2])).permute(0, 4, 1, 2, 3)


class PairedConv2d(GlorotConv2d):
    """3x3 with no padding, on images of even width."""

    def forward(self, input: Tensor) -> Tensor:
        pairs = input.permute(0, 2, 3, 1).flatten(2).unflatten(2, (-1, 2 * self.in_channels))
        return _convolve_pairs(pairs, self.weight[:, :, None], self.bias, padding=0).permute(0, 3, 1, 2)


def _convolve_pairs(pairs: Tensor, weight: Tensor, bias: Tensor, *, padding: int) -> Tensor:
    """A 3x3 convolution that takes two pixels side by side as one, since eight channels cannot fill a CPU's vector.

    `weight` is [O, I, D, 3, 3], over D images. [N, h, w + 1, D * 2 * I] -> [N, h - 2 + 2 * padding, 2 * w, O].
    """
    shifted = torch.cat([functional.pad(weight, (0, 1)), functional.pad(weight, (1, 0))])
    kernel = shifted.unflatten(-1, (2, 2)).permute(0, 2, 5, 1, 3, 4).flatten(1, 3)
    images = functional.conv2d(pairs.permute(0, 3, 1, 2), kernel, bias.repeat(2), padding=(padding, 0))
    return images.permute(0, 2, 3, 1).flatten(2).unflatten(2, (-1, len(weight)))


class QuickMaxPool(nn.MaxPool2d):
    """2x2, without the indices that torch's own always computes."""

    def forward(self, input: Tensor) -> Tensor:
        if torch.compiler.is_compiling() or input.requires_grad:
            return super().forward(input)
        rows = torch.maximum(input[:, :, :-1:2], input[:, :, 1::2])
        return torch.maximum(rows[..., :-1:2], rows[..., 1::2])


# By a layer's class, kernel size, padding and stride.
QUICKER: dict[tuple[object, ...], type[nn.Module]] = {
    (GlorotConv3d, (3, 3, 3), (1, 1, 1), (1, 1, 1)): PairedConv3d,
    (GlorotConv2d, (3, 3), (0, 0), (1, 1)): PairedConv2d,
    (nn.MaxPool2d, 2, 0, 2): QuickMaxPool,
}


class ChunkedCGSCNN(CGSCNN):
    def __init__(self, *, dropout: float) -> None:
        super().__init__(dropout=dropout)
        for layer in (*self.sequence, *self.image, self.pool):  # each keeps its weights, and only its class changes
            layer.__class__ = QUICKER.get((type(layer), layer.kernel_size, layer.padding, layer.stride), type(layer))

    def forward(self, glyphs: Tensor, mask: Tensor) -> Tensor:
        encode, reach = super().forward, len(self.sequence)
        if torch.compiler.is_compiling():
            return encode(glyphs, mask)
        # The sentences run as one strip, with one blank after each. A CPU skips other padding.
        mask, width = functional.pad(mask, (0, 1)), mask.shape[1]
        places = worth_computing(functional.pad(mask[:, :-1], (1, 0), value=True))
        sources = (places - places // (width + 1)).clamp(max=len(mask) * width - 1)
        pad, size = partial(pad_to, padded_length(len(places), glyphs)), part_size(CHUNK, glyphs)
        strip, real, vectors = pad(glyphs.flatten(0, 1)[None, sources]), pad(mask.flatten()[None, places]), []
        for start in range(0, len(places), size):
            chunk = slice(max(start - reach, 0), start + size + reach)
            vectors.append(encode(strip[:, chunk], real[:, chunk])[0, start - chunk.start :][:size])
        return _put_back(torch.cat(vectors)[: len(places)], places, mask)[:, :-1]


class ChunkedGlyphFusion(GlyphFusion):
    cnn_class = ChunkedCGSCNN

    def on_slices(self, layer: SliceLayer, words: Tensor, shapes: Tensor, word_mask: Tensor) -> Tensor:
        run, size = super().on_slices, part_size(CHUNK, words)
        if torch.compiler.is_compiling() or word_mask.numel() <= size:
            return run(layer, words, shapes, word_mask)
        places = worth_computing(word_mask)
        sides = [side.flatten(0, 1)[places].split(size) for side in (words, shapes, word_mask)]
        return _put_back(torch.cat([run(layer, *chunk) for chunk in zip(*sides, strict=True)]), places, word_mask)


def _put_back(vectors: Tensor, places: Tensor, mask: Tensor) -> Tensor:
    """[N, width] vectors from flat `places` -> [*mask.shape, width], with zeros elsewhere."""
    return vectors.new_zeros(mask.numel(), vectors.shape[-1]).index_copy(0, places, vectors).unflatten(0, mask.shape)
