"""Words into the encoder's subword tokens, which the code calls pieces."""

import math
import unicodedata
import warnings
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

Tokenizer = Any  # transformers' own, or what an export has in its place

MAX_WORD_PIECES = 128

_SPACE_MARKS = ("\u2581", "\u0120")  # how SentencePiece and byte-level BPE spell a space
_LEAD_IN = "|"  # seldom part of a longer piece
_PLAIN_QUOTES = str.maketrans("\u2018\u2019\u201a\u201b\u201c\u201d\u201e\u201f", "''''\"\"\"\"")


class Cost(NamedTuple):
    """How well a vocabulary knows a word."""

    pieces: int
    rarity: float  # about minus the log of its frequency, since a vocabulary lists its commonest tokens first


Measure = Callable[[list[str]], list[Cost]]  # `measure_words` with its tokenizer


def measure_words(tokenizer: Tokenizer, words: list[str]) -> list[Cost]:
    unknown = tokenizer.unk_token_id
    return [
        Cost(len(ids), math.inf if unknown in ids else sum(math.log(1000 + piece) for piece in ids))
        for ids in _tokenize(tokenizer, words)
    ]


def _plain(word: str) -> str:
    return unicodedata.normalize("NFKC", word).lower().translate(_PLAIN_QUOTES)


def special_pieces(tokenizer: Tokenizer) -> tuple[list[int], list[int]]:
    """The ids that the tokenizer puts before and after a text."""
    probe = tokenizer("a", return_special_tokens_mask=True, split_special_tokens=True)
    ids, special = probe["input_ids"], probe["special_tokens_mask"]
    return ids[: special.index(0)], ids[len(ids) - special[::-1].index(0) :]


def tokenize_words(
    tokenizer: Tokenizer, words: Iterable[str], *, fold_unknown: bool, room: int
) -> dict[str, list[int]]:
    """Map each distinct word to at least one piece and to no more than fit in `room`."""
    unknown = tokenizer.unk_token_id
    distinct = list(set(words))
    pieces = dict(zip(distinct, _tokenize(tokenizer, distinct), strict=True))
    if fold_unknown:
        retried = [word for word in distinct if unknown in pieces[word]]
        for word, folded in zip(retried, _tokenize(tokenizer, [_plain(word) for word in retried]), strict=True):
            if folded and unknown not in folded:
                pieces[word] = folded

    limit = min(MAX_WORD_PIECES, room)
    for word, ids in pieces.items():
        if not ids:
            pieces[word] = [unknown if unknown is not None else tokenizer.pad_token_id]
        elif len(ids) > limit:
            warnings.warn(
                f"A word has more than {limit} subword tokens. The encoder reads its beginning and its end; "
                "its offsets still cover all of it.",
                stacklevel=2,
            )
            pieces[word] = ids[: limit - limit // 2] + ids[len(ids) - limit // 2 :]
    return pieces


def _tokenize(tokenizer: Tokenizer, words: list[str]) -> list[list[int]]:
    """Some tokenizers start every text with a space, which would put one between all the characters of Chinese.

    For those, a word with no space before it is read behind a lead-in, whose pieces are then taken off.
    """
    lead, *rows = _encode(tokenizer, [_LEAD_IN, *words])
    if not lead or not str(tokenizer.convert_ids_to_tokens(lead[0])).startswith(_SPACE_MARKS):
        return rows
    _, *behind = _encode(tokenizer, [_LEAD_IN, *(_LEAD_IN + word for word in words)])
    return [
        ids[len(lead) :] if word[:1] != " " and ids[: len(lead)] == lead and ids != lead else alone
        for word, alone, ids in zip(words, rows, behind, strict=True)
    ]


def _encode(tokenizer: Tokenizer, texts: list[str]) -> list[list[int]]:
    # split_special_tokens keeps a literal "[SEP]" in the text from acting as the separator.
    return tokenizer(texts, add_special_tokens=False, split_special_tokens=True, verbose=False)["input_ids"]
