"""FGN's glyph encoder and fusion (Xuan, Bao and Jiang 2020, arXiv 2001.05272).

Shapes: B batch, C characters, L words, N real characters or words of a batch, E encoder width, n slices.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import initialization as init

from .devices import Dropout, part_size, worth_computing
from .layers_word import pool_pieces
from .slices import GLYPH_VECTOR_SIZE, Slices

CHUNK = 48  # characters or words at a time: each has some hundred kilobytes of intermediate values


class Glorot(nn.Module):
    """Makes a layer start Glorot-uniform, with a zero bias."""

    weight: Tensor
    bias: Any

    def reset_parameters(self) -> None:
        init.xavier_uniform_(self.weight)
        init.zeros_(self.bias)


class GlorotLinear(Glorot, nn.Linear):
    pass


class GlorotConv2d(Glorot, nn.Conv2d):
    pass


class GlorotConv3d(Glorot, nn.Conv3d):
    pass


def _convolve_blocks(blocks: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """A 3x3 convolution with no padding, over D neighbouring images: [N + D - 1, h, w, 4 I] -> [N, h - 1, w - 1, 4 O].

    `weight` is [O, I, D, 3, 3]. The last axis of `blocks` holds the channels of each of 2x2 pixels, so the kernel
    becomes 2x2, with the neighbours as more channels. That is over twice as fast: eight channels cannot fill a vector.
    """
    depth = weight.shape[2]
    shifted = torch.cat([functional.pad(weight, (x, 1 - x, y, 1 - y)) for y in (0, 1) for x in (0, 1)])
    kernel = shifted.unflatten(-1, (2, 2)).unflatten(-3, (2, 2)).permute(0, 2, 4, 6, 1, 3, 5).flatten(1, 4)
    if depth > 1:
        blocks = torch.cat([blocks[start : len(blocks) - depth + 1 + start] for start in range(depth)], -1)
    return functional.conv2d(blocks.permute(0, 3, 1, 2), kernel, bias.repeat(4)).permute(0, 2, 3, 1)


def _as_blocks(images: Tensor) -> Tensor:
    """[N, 1, 2h, 2w] -> [N, h, w, 4]"""
    return functional.pixel_unshuffle(images, 2).permute(0, 2, 3, 1).contiguous()


class CGSCNN(nn.Module):
    """The character glyph sequence CNN: [B, C, 50, 50] -> [B, C, 64], zero at padding. It has no activations.

    Two 3-D convolutions mix each glyph with two neighbours on either side. Four 2-D convolutions, each with 2x2
    max-pooling, shrink it to the 2x2 tianzige square, and the maximum over those four cells is the glyph vector.
    """

    def __init__(self, *, dropout: float) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.sequence = nn.ModuleList([GlorotConv3d(1, 4, 3), GlorotConv3d(4, 8, 3)])
        self.image = nn.ModuleList(
            GlorotConv2d(*sizes) for sizes in [(8, 8, 3), (8, 16, 2), (16, 32, 2), (32, GLYPH_VECTOR_SIZE, 2)]
        )

    def forward(self, glyphs: Tensor, mask: Tensor) -> Tensor:
        # The sentences run as one strip, with one blank after each and two at either end. A CPU skips other padding.
        mask, width = functional.pad(mask, (0, 1)), mask.shape[1]
        places = worth_computing(functional.pad(mask[:, :-1], (1, 0), value=True))
        real = functional.pad(mask.flatten()[places], (2, 2))
        sources = functional.pad((places - places // (width + 1)).clamp(max=len(mask) * width - 1), (2, 2))
        strip = self.dropout(glyphs.flatten(0, 1)[sources, None]) * real[:, None, None, None]
        size = part_size(CHUNK, glyphs)
        chunks = [slice(start, start + size + 4) for start in range(0, len(places), size)]
        vectors = torch.cat([self._encode(strip[chunk], real[chunk]) for chunk in chunks])
        return _put_back(vectors, places, mask)[:, :-1]

    def _encode(self, images: Tensor, real: Tensor) -> Tensor:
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


class OutOfSyncWindow(nn.Module):
    """Cut two vectors of unlike width into as many slices: [N, E], [N, 64] -> [N, n, kc], [N, n, kg]."""

    def __init__(self, *, slices: Slices) -> None:
        super().__init__()
        self.slices = slices

    def forward(self, characters: Tensor, glyphs: Tensor) -> tuple[Tensor, Tensor]:
        kc, sc, kg, sg = self.slices
        return characters.unfold(-1, kc, sc), glyphs.unfold(-1, kg, sg)


class OuterProduct(nn.Module):
    """m_i = flatten(c_i g_i'): [N, n, kc], [N, n, kg] -> [N, n, kc * kg]."""

    def forward(self, character_slices: Tensor, glyph_slices: Tensor) -> Tensor:
        return (character_slices[..., :, None] * glyph_slices[..., None, :]).flatten(-2)


class SliceAttention(nn.Module):
    """f = sum_i a_i m_i, where a = softmax(norm(e)) and e_i = sigmoid(v) . sigmoid(W m_i + b): -> [N, kc * kg].

    sigmoid(x) is (1 + tanh(x / 2)) / 2, and the norm removes what all slices share, so e leaves out the constant.
    Half precision would otherwise lose the slices' small differences in a sum of hundreds. f is (a * C)' G.
    """

    def __init__(self, *, size: int, slices: int) -> None:
        super().__init__()
        self.outer_product = OuterProduct()
        self.key = GlorotLinear(size, size)
        self.query = nn.Parameter(torch.empty(1, size))
        self.norm = nn.LayerNorm(slices)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        init.xavier_uniform_(self.query)

    def forward(self, character_slices: Tensor, glyph_slices: Tensor) -> Tensor:
        products = self.outer_product(character_slices, glyph_slices / 2)
        keys = functional.linear(products.flatten(0, 1), self.key.weight, self.key.bias / 2).tanh_()
        weights = self.norm(functional.linear(keys, self.query.sigmoid() / 2).view(products.shape[:2])).softmax(-1)
        return ((weights[..., None] * character_slices).mT @ glyph_slices).flatten(-2)


class GlyphFusion(nn.Module):
    """[c; g; f] for each word: its encoder vector, the maximum of its characters' glyph vectors, and their fusion.

    Without `slices` there is no f.
    """

    def __init__(self, *, width: int, slices: Slices | None, dropout: float) -> None:
        super().__init__()
        self.cnn = CGSCNN(dropout=dropout)
        self.output_size = width + GLYPH_VECTOR_SIZE
        self.attention: SliceAttention | None = None
        if slices is not None:
            size = slices.character_slice_size * slices.glyph_slice_size
            self.window = OutOfSyncWindow(slices=slices)
            self.attention = SliceAttention(size=size, slices=slices.number)
            self.output_size += size

    def forward(self, words: Tensor, word_mask: Tensor, glyphs: Tensor, glyph_to_word: Tensor) -> Tensor:
        shapes = pool_pieces(self.cnn(glyphs.to(words.dtype), glyph_to_word >= 0), glyph_to_word, words.shape[1])
        if self.attention is None:
            return torch.cat([words, shapes], -1)
        places, size = worth_computing(word_mask), part_size(CHUNK, words)
        chunks = zip(*(side.flatten(0, 1)[places].split(size) for side in (words, shapes)), strict=True)
        fused = torch.cat([self.attention(*self.window(*chunk)) for chunk in chunks])
        return torch.cat([words, shapes, _put_back(fused, places, word_mask)], -1)


def _put_back(vectors: Tensor, places: Tensor, mask: Tensor) -> Tensor:
    """[N, width] vectors from flat `places` -> [*mask.shape, width], zero where the mask is false."""
    padded = vectors.new_zeros(mask.numel(), vectors.shape[-1]).index_copy(0, places, vectors)
    return padded.unflatten(0, mask.shape) * mask[..., None]
