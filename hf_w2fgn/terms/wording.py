"""The words of a term or a mention, and those among them that change its meaning although they are short."""

from itertools import product, starmap
from unicodedata import normalize

import regex

from .folding import fold

_SYLLABLE = r"[[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Hangul}]&&[\p{L}\p{Nl}]]"
SYLLABLES = regex.compile(rf"(?V1){_SYLLABLE}+")
# Most punctuation means nothing in a term. That in HER2+, <5 and 2.5 does.
_WORD = regex.compile(rf"(?V1)[a-z]\d+(?!\.?\d)|[[\p{{L}}\p{{M}}]--{_SYLLABLE}]+|\d+(?:\.\d+)*|[+<>≤≥]|{_SYLLABLE}+")
_POSSESSIVE = regex.compile(r"(?<=\w)'s(?!\p{L})")
_NON = regex.compile(r"\bnon[- ]")
_ROMAN = {name: str(value) for value, name in enumerate(["i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"], 1)}
_FILLERS = {"the", "of", "in", "on", "my"}
_GREEK = {"α": "alpha", "β": "beta", "γ": "gamma", "δ": "delta"}
_LONE_GREEK = regex.compile(r"(?<!\p{Greek})[αβγδ](?!\p{Greek})")
_ACCENT = regex.compile(r"(?<=[a-z])\p{Mn}+")
_GRADE = regex.compile("[一二三四五](?=[型期级級度])")

_QUALIFIER = regex.compile(
    r"\b(?:[a-z]?[\d.]+|[a-z]|left|right|upper|lower|high|low|acute|chronic|benign|malignant|alpha|beta)\b"
    r"|\b(?:hyper|hypo|increas|decreas)|[<>≤≥]|[左右上下高低亢减增降]|[急慢良恶阳阴](?=性)|[甲乙丙丁戊](?=[型肝流])"
)
_REVERSAL = regex.compile(r"\b(?:non|not\b|no\b|without\b)|[+非无]|不(?=伴)")
UNSTATED, LOOK_ALIKE, CONTRADICTED = 0.85, 0.8, 0.5


def normalise(text: str) -> str:
    """The folded words, without accents or English plurals, possessives and fillers. Numerals become digits."""
    text = _NON.sub("non", _POSSESSIVE.sub(" ", fold(text)))
    if not text.isascii():
        text = _GRADE.sub(lambda match: str("一二三四五".index(match[0]) + 1), text)
        text = _LONE_GREEK.sub(lambda match: f" {_GREEK[match[0]]} ", text)
        text = normalize("NFC", _ACCENT.sub("", normalize("NFD", text)))
    words = _WORD.findall(text)
    return " ".join(map(_normal_word, [word for word in words if word not in _FILLERS] or words))


def _normal_word(word: str) -> str:
    if len(word) > 4 and word[-1] == "s" and word[-2] not in "siu":  # AIDS is no plural
        word = f"{word[:-3]}y" if word.endswith("ies") else word[:-1]
    if len(word) > 5:  # British spelling
        return word.replace("ae", "e").replace("oe", "e").replace("our", "or")
    return _ROMAN.get(word, word)


def is_qualifier(word: str) -> bool:
    return bool(_QUALIFIER.search(word) or _REVERSAL.search(word))


class Qualifiers:
    """Of normalised words. "Type 1 diabetes" is spelled almost as "type 2 diabetes" is, and must not get its code."""

    def __init__(self, words: str) -> None:
        self._stated, self._is_reversed = set(_QUALIFIER.findall(words)), bool(_REVERSAL.search(words))
        self._long_words = {word for word in words.split() if len(word) > 5}

    def fit(self, term: "Qualifiers") -> float:
        """A factor for a term's score. A mention may say more than the term does."""
        is_within = term._stated <= self._stated
        if self._is_reversed != term._is_reversed or not (is_within or self._stated <= term._stated):
            return CONTRADICTED
        pairs = product(self._long_words - term._long_words, term._long_words - self._long_words)
        return min([1.0 if is_within else UNSTATED, *starmap(_fit_of_words, pairs)])


def _fit_of_words(one: str, other: str) -> float:
    """Two words that end alike, and differ by more than a typing error, name different things."""
    difference = abs(len(one) - len(other))
    if one[-3:] != other[-3:] or (one[0] == other[0] and difference < 2):
        return 1.0
    has_prefix = difference <= 3 and (one.endswith(other) or other.endswith(one))
    return CONTRADICTED if has_prefix else LOOK_ALIKE  # stable and unstable; prednisone and prednisolone
