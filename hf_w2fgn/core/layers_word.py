"""From the encoder's pieces to one vector a word. Shapes: B batch, P pieces, L words, E and H widths."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence


def pool_pieces(states: Tensor, piece_to_word: Tensor, length: int) -> Tensor:
    """The maximum over each word's pieces: [B, P, E] -> [B, L, E]. Pieces of word -1 belong to none."""
    batch, _, width = states.shape
    slots = (piece_to_word + 1)[..., None].expand_as(states)
    pooled = states.new_full((batch, length + 1, width), -math.inf).scatter_reduce(1, slots, states, "amax")[:, 1:]
    return pooled.masked_fill(pooled == -math.inf, 0.0)


class BiLSTM(nn.Module):
    """One bidirectional layer that never reads padding: [B, L, E] -> [B, L, H], H/2 each way or the sum of H."""

    lstm_class = nn.LSTM

    def __init__(self, *, input_size: int, hidden_size: int, sum_directions: bool = False) -> None:
        super().__init__()
        self.sum_directions = sum_directions
        one_way = hidden_size if sum_directions else hidden_size // 2
        self.lstm = self.lstm_class(input_size, one_way, batch_first=True, bidirectional=True)

    def forward(self, words: Tensor, word_mask: Tensor) -> Tensor:
        both = self.both_ways(words, word_mask)
        return both.unflatten(-1, (2, -1)).sum(-2) if self.sum_directions else both

    def both_ways(self, words: Tensor, word_mask: Tensor) -> Tensor:
        """Both directions' states side by side, and zeros at padding. `DeviceBiLSTM` has faster ways to the same."""
        rows = pack_padded_sequence(words, word_mask.sum(1).clamp(min=1).cpu(), batch_first=True, enforce_sorted=False)
        states, _ = pad_packed_sequence(self.lstm(rows)[0], batch_first=True, total_length=words.shape[1])
        return states * word_mask[..., None]


def attribute_loss(logits: Tensor, classes: list[int], entity_words: Tensor, targets: Tensor) -> Tensor:
    """The summed cross-entropy of N entities' mean logits. `entity_words` is [B, N, L] and `targets` [B, N, A]."""
    means = (entity_words / entity_words.sum(-1, keepdim=True).clamp(min=1)).to(logits.dtype) @ logits
    parts = zip(means.flatten(0, 1).float().split(classes, -1), targets.flatten(0, 1).unbind(-1), strict=True)
    return torch.stack([functional.cross_entropy(scores, target, reduction="sum") for scores, target in parts]).sum()
