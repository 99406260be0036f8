"""FGN's glyph encoder and fusion (Xuan, Bao and Jiang 2020, arXiv 2001.05272).

Shapes: B batch, C characters, L words, N any leading axes, E encoder width, n slices.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import initialization as init

from .configuration_slices import GLYPH_VECTOR_SIZE, Slices
from .layers_word import pool_pieces

SliceLayer = Callable[[Tensor, Tensor], Tensor]  # of each word's character slices and glyph slices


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


class CGSCNN(nn.Module):
    """The character glyph sequence CNN: [B, C, 50, 50] -> [B, C, 64], zero at padding. It has no activations.

    Two 3-D convolutions mix each glyph with two neighbours on either side. Four 2-D convolutions, each with 2x2
    max-pooling, shrink it to the 2x2 tianzige square, and the maximum over those four cells is the glyph vector.
    """

    def __init__(self, *, dropout: float) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.sequence = nn.ModuleList([GlorotConv3d(1, 4, 3, padding=1), GlorotConv3d(4, 8, 3, padding=1)])
        self.image = nn.ModuleList(
            GlorotConv2d(*sizes) for sizes in [(8, 8, 3), (8, 16, 2), (16, 32, 2), (32, GLYPH_VECTOR_SIZE, 2)]
        )
        self.pool = nn.MaxPool2d(2)

    def forward(self, glyphs: Tensor, mask: Tensor) -> Tensor:
        volume, real = self.dropout(glyphs)[:, None], mask[:, None, :, None, None]
        for convolution in self.sequence:
            volume = convolution(volume * real)  # padding is zeroed, so that it looks like the sentence's edge
        images = volume.transpose(1, 2).flatten(0, 1)
        for convolution in self.image:
            images = self.pool(convolution(images))
        return images.amax((2, 3)).unflatten(0, mask.shape) * mask[..., None]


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
        weights = self.weigh(character_slices, glyph_slices)
        return ((weights[..., None] * character_slices).mT @ glyph_slices).flatten(-2)

    def weigh(self, character_slices: Tensor, glyph_slices: Tensor) -> Tensor:
        """a, which is [N, n]."""
        keys = self.key(self.outer_product(character_slices, glyph_slices)).div_(2).tanh_()
        return self.norm(functional.linear(keys, self.query.sigmoid() / 2)[..., 0]).softmax(-1)


class GlyphFusion(nn.Module):
    """[c; g; f] for each word: its encoder vector, the maximum of its characters' glyph vectors, and their fusion.

    Without `slices` there is no f.
    """

    cnn_class = CGSCNN

    def __init__(self, *, width: int, slices: Slices | None, dropout: float) -> None:
        super().__init__()
        self.cnn = self.cnn_class(dropout=dropout)
        self.width, self.output_size = width, width + GLYPH_VECTOR_SIZE
        self.attention: SliceAttention | None = None
        if slices is not None:
            size = slices.character_slice_size * slices.glyph_slice_size
            self.window = OutOfSyncWindow(slices=slices)
            self.attention = SliceAttention(size=size, slices=slices.number)
            self.output_size += size

    def forward(self, words: Tensor, word_mask: Tensor, glyphs: Tensor, glyph_to_word: Tensor) -> Tensor:
        """`glyphs` are in [0, 1], or bytes."""
        glyphs = glyphs.to(words.dtype) if glyphs.is_floating_point() else glyphs.to(words.dtype) / 255
        shapes = pool_pieces(self.cnn(glyphs, glyph_to_word >= 0), glyph_to_word, words.shape[1])
        fused = [] if self.attention is None else [self.on_slices(self.attention, words, shapes, word_mask)]
        return torch.cat([words, shapes, *fused], -1)

    def slice_attentions(self, outputs: Tensor, word_mask: Tensor) -> Tensor:
        """The [B, L, n] weights of the slices that gave these `outputs`."""
        attention: Any = self.attention
        words, shapes, _ = outputs.tensor_split([self.width, self.width + GLYPH_VECTOR_SIZE], -1)
        return self.on_slices(attention.weigh, words, shapes, word_mask)

    def on_slices(self, layer: SliceLayer, words: Tensor, shapes: Tensor, word_mask: Tensor) -> Tensor:
        return layer(*self.window(words, shapes)) * word_mask[..., None]
