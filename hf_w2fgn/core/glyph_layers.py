"""FGN's glyph encoder and fusion (Xuan, Bao and Jiang 2020, arXiv 2001.05272).

Shapes: B batch, C characters, L words, N real characters or words of a batch, E encoder width, n slices.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import initialization as init

from .slices import GLYPH_VECTOR_SIZE, Slices
from .word_layers import pool_pieces

CHUNK = 256  # characters or words at a time: each has some hundred kilobytes of intermediate values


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


class SequenceConvolution(Glorot, nn.Conv3d):
    """A 3x3x3 convolution over (position, height, width): [N + 2, in, 50, 50] -> [N, out, 50, 50].

    It runs as a 2-D convolution with a character's neighbours as more channels, which is twice as fast on a CPU.
    """

    def forward(self, images: Tensor) -> Tensor:
        images = images.permute(0, 2, 3, 1)  # the channels stay last in memory
        stacked = torch.cat([images[:-2], images[1:-1], images[2:]], -1).permute(0, 3, 1, 2)
        return functional.conv2d(stacked, self.weight.transpose(1, 2).flatten(1, 2), self.bias, padding=1)


class CGSCNN(nn.Module):
    """The character glyph sequence CNN: [B, C, 50, 50] -> [B, C, 64], zero at padding. It has no activations.

    Two 3-D convolutions mix each glyph with two neighbours on either side. Four 2-D convolutions, each with 2x2
    max-pooling, shrink it to the 2x2 tianzige square, and the maximum over those four cells is the glyph vector.
    """

    def __init__(self, *, dropout: float) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.sequence = nn.ModuleList([SequenceConvolution(1, 4, 3), SequenceConvolution(4, 8, 3)])
        self.image = nn.ModuleList(
            GlorotConv2d(*sizes) for sizes in [(8, 8, 3), (8, 16, 2), (16, 32, 2), (32, GLYPH_VECTOR_SIZE, 2)]
        )

    def forward(self, glyphs: Tensor, mask: Tensor) -> Tensor:
        # The sentences run as one strip, with no padding but one blank after each and two at either end.
        kept = functional.pad(mask, (1, 0), value=True)
        real = functional.pad(functional.pad(mask, (0, 1))[kept], (2, 2))
        strip = glyphs.new_zeros(len(real), 1, *glyphs.shape[2:])
        strip[real, 0] = self.dropout(glyphs[mask])
        chunks = [slice(start, start + CHUNK + 4) for start in range(0, len(real) - 4, CHUNK)]
        vectors = torch.cat([self._encode(strip[chunk], real[chunk]) for chunk in chunks])[real[2:-2]]
        return vectors.new_zeros(*mask.shape, GLYPH_VECTOR_SIZE).index_put((mask,), vectors)

    def _encode(self, images: Tensor, real: Tensor) -> Tensor:
        """[N + 4, 1, 50, 50] -> [N, 64]. The blanks are zeroed again, so that no sentence sees the next."""
        images = self.sequence[1](self.sequence[0](images) * real[1:-1, None, None, None])
        for convolution in self.image:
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
        products = self.outer_product(character_slices, glyph_slices)
        keys = functional.linear(products, self.key.weight / 2, self.key.bias / 2).tanh()
        weights = self.norm(functional.linear(keys, self.query.sigmoid() / 2)[..., 0]).softmax(-1)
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
        chunks = zip(words[word_mask].split(CHUNK), shapes[word_mask].split(CHUNK), strict=True)
        fused = torch.cat([self.attention(*self.window(*chunk)) for chunk in chunks])
        padded = fused.new_zeros(*word_mask.shape, fused.shape[-1]).index_put((word_mask,), fused)
        return torch.cat([words, shapes, padded], -1)
