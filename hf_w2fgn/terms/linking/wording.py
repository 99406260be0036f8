"""The words of a term or a mention, what each is bound to, and where two wordings contradict each other."""

import unicodedata
from collections import defaultdict
from functools import cached_property, lru_cache

import regex

from ..folding import loosen

_SYLLABLE = r"[[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Hangul}]&&[\p{L}\p{Nl}]]"
SYLLABLE = regex.compile(rf"(?V1){_SYLLABLE}")
# Most punctuation means nothing in a term. That in <5 and 2.5 does, and a comma ends a clause.
_WORD = regex.compile(rf"(?V1)[a-z]\d+(?!\.?\d)|[[\p{{L}}\p{{M}}]--{_SYLLABLE}]+|\d+(?:\.\d+)*|[<>≤≥,;]|{_SYLLABLE}")
_POSSESSIVE = regex.compile(r"(?<=\w)'s(?!\p{L})")
_PLUS = regex.compile(r"(?<![\d\p{Han}])[+＋]|[+＋](?![\d\p{Han}])")
# The hyphens of "pre- and post-operative" and of "T- cell" are no signs.
_MINUS = regex.compile(
    r"(?<=[\w(（])[-−–－](?=[/)）]|[,;]?\s*$)"
    r"|(?<=\p{Lu}\p{Lu}|\p{L}\d+|\bRh)[-−–－](?=[\s,;\p{Han}])(?![\s,]*(?:\d|(?:and|or|to|positive|negative)\b))"
)
_LONE_GREEK = regex.compile(r"(?<!\p{Greek})[α-ω](?!\p{Greek})")
_GRADE = regex.compile("[一二三四五](?=[型期级度])")
_CHINESE = {"疾病": "病", "综合症": "综合征", "阳性": " positive ", "阴性": " negative ", "不伴": " without "}
_CHINESE_PHRASE = regex.compile("|".join(_CHINESE) + "|(?<=..)症$")

_GREEK = {
    letter: unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    for letter in map(chr, range(ord("α"), ord("ω") + 1))
}
_UNITS = ["", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"]
_ROMAN = {"x" * (value // 10) + _UNITS[value % 10]: str(value) for value in range(1, 30)}  # XXX is a karyotype
_NUMBERED = {"factor", "type", "group", "class", "nerve", "complex"}  # after these, x is 10, and no chromosome
_FILLERS = {"the", "of", "in", "on", "my"}
# A term that lacks one of these still names the same thing.
MODIFIERS = {"very", "really", "bad", "severe", "extreme", "terrible", "intense", "mild", "slight", "moderate"}
MODIFIERS |= {"left", "right", "bilateral", *"左右双侧轻重度"}

# These govern the words up to the end of their clause.
DENIED = "without"
_GOVERNORS = {"without": DENIED, "no": DENIED, "not": DENIED, "with": "with", "to": "to", "from": "from"}
_DENYING_NEXT = {"non", "非", "无", "未", "不"}
_DENYING_PREFIX = regex.compile("(?:un|i[nmr]|dis|anti|an(?=[aeiou])|a)(.{4,})")

# One wording cannot stand for another that has a different value of the same family.
_FAMILIES = {
    "sign": ["positive", "negative"],
    "side": ["left 左", "right 右", "bilateral 双"],
    "height": ["upper superior 上", "lower inferior 下"],
    "depth": ["anterior", "posterior"],
    "course": ["acute 急", "chronic 慢"],
    "nature": ["benign 良", "malignant 恶"],
    "level": ["high elevated raised > ≥ 高 亢 增 升", "low reduced < ≤ 低 减 降"],
    "degree": ["mild slight", "moderate", "severe"],
    "letter": [*_GREEK.values(), "a 甲", "b 乙", "c 丙", "d 丁", "e 戊", *"fghjklmnopqrstuwxyz"],
}
_VALUES = {word: (family, words) for family, values in _FAMILIES.items() for words in values for word in words.split()}
_STEMS = dict.fromkeys(["hyper", "increas"], _VALUES["high"]) | dict.fromkeys(["hypo", "decreas"], _VALUES["low"])
_NEEDS_NEXT = dict.fromkeys("甲乙丙丁戊", "型肝流") | dict.fromkeys("急慢良恶", "性")  # 甲状腺 has no letter
_BINDING = {*_GOVERNORS, *_DENYING_NEXT, "positive", "negative", "left", "right"}


class Wording:
    """`words` are folded, and have no accents, plurals or fillers. Each Chinese character is one."""

    def __init__(self, text: str) -> None:
        self.text, self._tokens = text, _tokens(text)
        self.words = tuple(word for word in self._tokens if word not in ",;")
        self.is_chinese = not text.isascii() and any(map(SYLLABLE.match, self.words))

    @property
    def key(self) -> str:
        """What wordings have in common that mean the same. Word order counts only where it binds, and in Chinese."""
        if self.is_chinese:
            return " ".join(self.words)
        if _BINDING.isdisjoint(self.words) and sum(word[-1].isdecimal() for word in self.words) < 2:
            return " ".join(sorted(self.words))
        bonds = [
            f"{value}@{head}" for stated in self.stated.values() if len(stated) > 1 for value, head in stated.items()
        ]
        return " ".join(sorted([f"{governor}:{word}" for word, governor in self._governed] + bonds))

    @cached_property
    def bag(self) -> frozenset[str]:
        return frozenset(self.words)

    @cached_property
    def _governed(self) -> list[tuple[str, str]]:
        """Each word, with what governs it."""
        found, governor, before = [], "", ""
        for word in self._tokens:
            if word in _GOVERNORS or word in ",;":
                governor = _GOVERNORS.get(word, "")
            elif word not in _DENYING_NEXT:
                found.append((word, DENIED if before in _DENYING_NEXT else governor))
            before = word
        return found

    @cached_property
    def governors(self) -> dict[str, set[str]]:
        found = defaultdict(set)
        for word, governor in self._governed:
            if word not in ("and", "or"):
                found[word].add(governor)
        return dict(found)

    @cached_property
    def is_plain(self) -> bool:
        """Whether no word governs another."""
        return _BINDING.isdisjoint(self.words)

    @cached_property
    def stated(self) -> dict[str, dict[str, str]]:
        """By family, the values that it states, each with the word that it is bound to."""
        found: dict[str, dict[str, str]] = defaultdict(dict)
        for before, word, after in zip(("", *self.words), self.words, (*self.words[1:], " "), strict=False):
            for family, value in _values(word) if after in _NEEDS_NEXT.get(word, after) else ():
                looks_ahead = family not in ("sign", "number", "label", "letter") or (
                    self.is_chinese and family != "sign"
                )
                found[family].setdefault(value, after if looks_ahead else before)
        return dict(found)

    @cached_property
    def opposites(self) -> set[str]:
        """The words that its own would deny by a prefix, as unstable does stable."""
        return {match[1] for word in self.words if (match := _DENYING_PREFIX.fullmatch(word))}

    def other_values(self, other: "Wording") -> set[str]:
        """The families in which they differ, as type 1 and type 2 do. One may say more than the other."""
        found = set()
        for family, ours in self.stated.items():
            if theirs := other.stated.get(family):
                is_rebound = len(ours) > 1 and ours.keys() == theirs.keys() and ours != theirs
                if is_rebound or not (ours.keys() <= theirs.keys() or theirs.keys() <= ours.keys()):
                    found.add(family)
        return found

    def contradictions(self, other: "Wording") -> set[str]:
        """Those families, and whether one denies or reverses what the other says."""
        found = self.other_values(other)
        if not (self.is_plain and other.is_plain):
            pairs = [(self.governors[word], other.governors[word]) for word in self.governors.keys() & other.governors]
            swapped = [pair[::-1] for pair in pairs]
            if any(one == {DENIED} and DENIED not in other for one, other in pairs + swapped):
                found.add("denial")
            if all(any(one == {""} != other for one, other in side) for side in (pairs, swapped)):
                found.add("direction")  # "A due to B" and "B due to A"
        if self.opposites & other.bag - self.bag or other.opposites & self.bag - other.bag:
            found.add("denial")
        return found


@lru_cache(100_000)
def _values(word: str) -> list[tuple[str, str]]:
    if word[-1].isdecimal():  # C7 agrees with "component 7", but not with T7
        return [("number", word)] if word[0].isdecimal() else [("number", word[1:]), ("label", word)]
    return [_VALUES[word]] if word in _VALUES else [value for stem, value in _STEMS.items() if word.startswith(stem)]


def _tokens(text: str) -> list[str]:
    text = _POSSESSIVE.sub(" ", loosen(_MINUS.sub(" negative ", _PLUS.sub(" positive ", text))))
    if not text.isascii():
        text = _GRADE.sub(lambda match: str("一二三四五".index(match[0]) + 1), text)
        text = _LONE_GREEK.sub(lambda match: f" {_GREEK[match[0]]} ", text)
        text = _CHINESE_PHRASE.sub(lambda match: _CHINESE.get(match[0], ""), text)
    words = _WORD.findall(text.replace("w/o", " without "))
    if "x" in words:
        words = [
            "10" if word == "x" and before in _NUMBERED else word
            for before, word in zip(["", *words], words, strict=False)
        ]
    return [part for word in [word for word in words if word not in _FILLERS] or words for part in _normal(word)]


@lru_cache(100_000)
def _normal(word: str) -> tuple[str, ...]:
    if word.startswith("non") and len(word) > 6:
        return "non", *_normal(word[3:])
    if word[-1] in "abcd" and word[:-1] in ("ii", "iii", "iv"):  # as in stage IIIA
        return _ROMAN[word[:-1]], word[-1]
    if len(word) > 4 and word[-1] == "s" and word[-2] not in "siu":  # AIDS is no plural
        word = f"{word[:-3]}y" if word.endswith("ies") else word[:-1]
    if len(word) > 5:  # British spelling
        return (word.replace("ae", "e").replace("oe", "e").replace("our", "or"),)
    return (word if word == "x" else _ROMAN.get(word, word),)
