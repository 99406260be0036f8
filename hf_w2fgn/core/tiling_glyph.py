"""FGN's glyph layers in chunks that stay in a cache, with the values of the formulas in `layers_glyph`.

Shapes: B batch, C characters, L words, N real characters or words of a batch.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .devices import can_tile, part_size, worth_computing
from .layers_glyph import CGSCNN, GlyphFusion

CHUNK = 48  # characters or words at a time: each has some hundred kilobytes of intermediate values


class ChunkedCGSCNN(CGSCNN):
    def forward(self, glyphs: Tensor, mask: Tensor) -> Tensor:
        if not can_tile(glyphs, self):
            return super().forward(glyphs, mask)
        # The sentences run as one strip, with one blank after each and two at either end. A CPU skips other padding.
        mask, width = functional.pad(mask, (0, 1)), mask.shape[1]
        places = worth_computing(functional.pad(mask[:, :-1], (1, 0), value=True))
        real = functional.pad(mask.flatten()[places], (2, 2))
        sources = functional.pad((places - places // (width + 1)).clamp(max=len(mask) * width - 1), (2, 2))
        strip = self.dropout(glyphs.flatten(0, 1)[sources, None]) * real[:, None, None, None]
        size = part_size(CHUNK, glyphs)
        chunks = [slice(start, start + size + 4) for start in range(0, len(places), size)]
        vectors = torch.cat([self.encode_strip(strip[chunk], real[chunk]) for chunk in chunks])
        return _put_back(vectors, places, mask)[:, :-1]

    def encode_strip(self, images: Tensor, real: Tensor) -> Tensor:
        """[N + 4, 1, 50, 50] -> [N, 64]. The blanks are zeroed again, so that no sentence sees the next."""
        layers: list[Any] = [*self.sequence, *self.image]
        # The first layer also computes a ring of pixels around the image, which is zeroed to pad the second.
        inside = _as_blocks(functional.pad(torch.ones_like(images[:1]), (1, 1, 1, 1))).repeat_interleave(4, -1)
        blocks = _convolve_blocks(_as_blocks(functional.pad(images, (2, 2, 2, 2))), layers[0].weight, layers[0].bias)
        blocks = _convolve_blocks(blocks * inside * real[1:-1, None, None, None], layers[1].weight, layers[1].bias)
        blocks = _convolve_blocks(blocks, layers[2].weight[:, :, None], layers[2].bias)
        images = torch.maximum(*torch.maximum(*blocks.chunk(2, -1)).chunk(2, -1)).permute(0, 3, 1, 2)
        for convolution in layers[3:]:
            images = functional.max_pool2d(convolution(images), 2)
        return functional.max_pool2d(images, 2).flatten(1)


class ChunkedGlyphFusion(GlyphFusion):
    cnn_class = ChunkedCGSCNN

    def fuse(self, words: Tensor, shapes: Tensor, word_mask: Tensor) -> Tensor:
        if not can_tile(words):
            return super().fuse(words, shapes, word_mask)
        places, size = worth_computing(word_mask), part_size(CHUNK, words)
        sides = [side.flatten(0, 1)[places].split(size) for side in (words, shapes)]
        attention: Any = self.attention
        fused = torch.cat([attention(*self.window(*chunk)) for chunk in zip(*sides, strict=True)])
        return _put_back(fused, places, word_mask)


def _convolve_blocks(blocks: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """A 3x3 convolution with no padding, over D neighbouring images: [N + D - 1, h, w, 4 I] -> [N, h - 1, w - 1, 4 O].

    `weight` is [O, I, D, 3, 3]. The last axis of `blocks` holds the channels of each of 2x2 pixels, so the kernel
    becomes 2x2, with the neighbours as more channels. That is over twice as fast: eight channels cannot fill a vector.
    """
    depth = weight.shape[2]
    shifted = torch.cat([functional.pad(weight, (x, 1 - x, y, 1 - y)) for y in (0, 1) for x in (0, 1)])
    kernel = shifted.unflatten(-1, (2, 2)).unflatten(-3, (2, 2)).permute(0, 2, 4, 6, 1, 3, 5).flatten(1, 4)
    if depth > 1:
        blocks = torch.cat([blocks[start : blocks.shape[0] - depth + 1 + start] for start in range(depth)], -1)
    return functional.conv2d(blocks.permute(0, 3, 1, 2), kernel, bias.repeat(4)).permute(0, 2, 3, 1)


def _as_blocks(images: Tensor) -> Tensor:
    """[N, 1, 2h, 2w] -> [N, h, w, 4]"""
    return functional.pixel_unshuffle(images, 2).permute(0, 2, 3, 1).contiguous()


def _put_back(vectors: Tensor, places: Tensor, mask: Tensor) -> Tensor:
    """[N, width] vectors from flat `places` -> [*mask.shape, width], zero where the mask is false."""
    padded = vectors.new_zeros(mask.numel(), vectors.shape[-1]).index_copy(0, places, vectors)
    return padded.unflatten(0, mask.shape) * mask[..., None]
