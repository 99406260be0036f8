"""From the encoder's pieces to one vector a word. Shapes: B batch, P pieces, L words, E and H widths."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from .devices import is_cpu


def pool_pieces(states: Tensor, piece_to_word: Tensor, length: int) -> Tensor:
    """The maximum over each word's pieces: [B, P, E] -> [B, L, E]. Pieces of word -1 belong to none."""
    batch, _, width = states.shape
    slots = (piece_to_word + 1)[..., None].expand_as(states)
    pooled = states.new_zeros(batch, length + 1, width).scatter_reduce(1, slots, states, "amax", include_self=False)
    return pooled[:, 1:]


class BiLSTM(nn.Module):
    """One bidirectional layer that never reads padding: [B, L, E] -> [B, L, H], H/2 each way or the sum of H."""

    def __init__(self, *, input_size: int, hidden_size: int, sum_directions: bool = False) -> None:
        super().__init__()
        self.sum_directions = sum_directions
        one_way = hidden_size if sum_directions else hidden_size // 2
        self.lstm = nn.LSTM(input_size, one_way, batch_first=True, bidirectional=True)

    def forward(self, words: Tensor, word_mask: Tensor) -> Tensor:
        both = self._packed(words, word_mask) if is_cpu(words) else self._aligned(words, word_mask)
        return both.unflatten(-1, (2, -1)).sum(-2) if self.sum_directions else both

    def _packed(self, words: Tensor, word_mask: Tensor) -> Tensor:
        lengths = word_mask.sum(1).clamp(min=1)  # packing refuses an empty row
        if torch.is_autocast_enabled("cpu") and (lengths == lengths[0]).all():
            # torch gives float32 rows of one length to oneDNN, and only then casts them, to a type the CPU may lack.
            words = words.to(torch.get_autocast_dtype("cpu"))
        states, _ = self.lstm(pack_padded_sequence(words, lengths, batch_first=True, enforce_sorted=False))
        return pad_packed_sequence(states, batch_first=True, total_length=words.shape[1])[0]

    def _aligned(self, words: Tensor, word_mask: Tensor) -> Tensor:
        """Packing needs the lengths on the host. Here the backward direction reads a copy with its padding first."""
        length = words.shape[1]
        positions, lengths = torch.arange(length, device=words.device), word_mask.sum(1, keepdim=True)
        shifted = words.take_along_dim(((positions + lengths) % length)[..., None], 1)
        left, right = self.lstm(torch.cat([words, shifted]))[0].chunk(2)
        backward = right.chunk(2, -1)[1].take_along_dim(((positions - lengths) % length)[..., None], 1)
        return torch.cat([left.chunk(2, -1)[0], backward], -1) * word_mask[..., None]
