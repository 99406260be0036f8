"""Tags as corpora spell them, and the entities that a sequence of them marks."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from ...core.errors import InputError
from ..counting import Mark

Tag = tuple[str, str]  # a prefix and a type

_STYLES = {
    "prefix": re.compile(r"(?P<prefix>[BIMELSU](?=_)|[BIMELSUbimelsu](?=-))[-_](?P<type>.*\S)"),
    "suffix": re.compile(r"(?P<type>.*\S)[-_](?P<prefix>[BIMELSU])"),
}
_OUTSIDE = ("O", "o")
_BLANKS = ("_", "-", "")
_UNTYPED = frozenset("BIMELSU")
_NUMBER = re.compile(r"-?[0-9]+(\.0)?")
_SEVERAL = re.compile(r"\s*([|+,;/])\s*(?=O(?:$|[|+,;/])|[BIMELSU][-_]\S|[^|+,;/]+[-_][BIMELSU](?:$|[|+,;/]))")
# The phrases of CoNLL-2000 and its German twin, and the names that word segmentation goes by.
_NOT_ENTITIES = frozenset(
    ["NP", "VP", "PP", "ADVP", "ADJP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP", "NC", "VC", "PC", "SEG", "CWS"]
)


class TagError(InputError):
    index: int  # of the wrong tag


def is_tag(cell: str) -> bool:
    """Whether it is O or has a prefix and a type, alone or after `name=`."""
    if "=" in cell and any(is_tag(part.rpartition("=")[2]) for part in cell.split("|") if "=" in part):
        return True
    return cell in _OUTSIDE or any(style.fullmatch(cell) for style in _STYLES.values())


class Spelling:
    """How one column spells its tags, found from the `counts` of its cells. `names` replace cells first.

    `style` is prefix, suffix, bare (PER), untyped (B), numbers, outside (nothing but O), or None for other content.
    """

    def __init__(self, counts: Mapping[str, int], names: Mapping[str, str]) -> None:
        self.names, self.key = names, _find_key(counts)
        self.counts: Counter[str] = Counter()
        for cell, count in counts.items():
            self.counts[self._value(cell)] += count
        total = self.counts.total()
        has_outside = any(self.counts[cell] for cell in _OUTSIDE)
        self.outside = {*_OUTSIDE, "", *(() if has_outside else _BLANKS)}  # "" is a spreadsheet's empty cell
        typed = {cell: count for cell, count in self.counts.items() if cell not in self.outside}
        self.outside_share = 1 - sum(typed.values()) / max(total, 1)
        self.style = self._find_style(typed)
        self._tags: dict[str, tuple[Tag, ...]] = {}

    def _value(self, cell: str) -> str:
        if self.key is not None:
            cell = dict(part.partition("=")[::2] for part in cell.split("|")).get(self.key, "O")
        return self.names.get(cell, cell)

    def _find_style(self, typed: Mapping[str, int]) -> str | None:
        def share(test: Any) -> float:
            return sum(count for cell, count in typed.items() if test(cell)) / sum(typed.values())

        if not typed:
            return "outside" if any(self.counts[cell] for cell in _OUTSIDE) else None
        shares = {name: share(style.fullmatch) for name, style in _STYLES.items()}
        if max(shares.values()) >= 0.5:
            return max(shares, key=shares.__getitem__)
        if share(_NUMBER.fullmatch) > 0.5:
            return "numbers"
        if share(_UNTYPED.__contains__) > 0.5:
            return "untyped"
        is_commonest = self.outside_share >= 0.25 and all(count < self.counts["O"] for count in typed.values())
        return "bare" if is_commonest and not any(shares.values()) else None

    def is_readable(self) -> bool:
        """Whether the column holds tags that need no names or types from the user."""
        return self.style in (*_STYLES, "bare", "outside")

    def is_syntax(self) -> bool:
        """Whether the column marks phrases or words, which cover nearly every token, and not entities."""
        if self.style not in _STYLES:
            return False
        types = [(_STYLES[self.style].fullmatch(cell), count) for cell, count in self.counts.items()]
        known = sum(count if match["type"] in _NOT_ENTITIES else -count for match, count in types if match)
        return known > 0 or (self.outside_share < 0.05 and self.counts.total() >= 20)

    def read(self, cell: str) -> tuple[Tag, ...]:
        """The tags in a cell: none for O, and several for nested entities."""
        if cell not in self._tags:
            value = self._value(cell)
            parts = _SEVERAL.split(value)
            if not all(map(is_tag, parts[::2])):
                parts = [value]
            if {*parts[1::2]} - {"|", "+"}:
                raise InputError(
                    f"has several tags in one cell, {value!r:.60}. Keep one or, for nested entities, join them with |."
                )
            self._tags[cell] = tuple(self._tag(part) for part in parts[::2] if part not in self.outside)
        return self._tags[cell]

    def reads_whole(self, tag: str) -> bool:
        """Whether a written tag, such as B-PER, comes back as that one tag."""
        try:
            return self.read(tag) == ((tag[0], tag[2:]),) and not is_tag(tag.split()[-1] if " " in tag else "")
        except InputError:
            return False

    def _tag(self, text: str) -> Tag:
        if match := _STYLES.get(self.style or "", _STYLES["prefix"]).fullmatch(text):
            return match["prefix"].upper(), match["type"]
        if _NUMBER.fullmatch(text):
            raise InputError(
                f"has the tag {text:.20}, a number with no name. Name the numbers in order from 0, as in --tag_names O "
                "B-PER I-PER; or, in a data set, cast the column to ClassLabel."
            )
        if text in _UNTYPED:
            raise InputError(
                f"has the tag {text}, which carries no type. Give each tag one, as in --tag_names B=B-Gene I=I-Gene."
            )
        if self.style == "bare" and not re.search(r"[|,;]", text):
            return "I", text
        if self.style == "bare":
            raise InputError(f"has several tags in one cell, {text!r:.60}. Keep one, or give each its own column.")
        raise InputError("does not end in a tag such as O, B-PER or I-PER.")

    def accept_bare(self, *, is_certain: bool) -> None:
        """In a column that is named for tags, O need not be the commonest; if the user names it, O may be absent."""
        is_mixed = any(is_tag(cell) and cell not in _OUTSIDE for cell in self.counts)
        if self.style is None and not is_mixed and (is_certain or self.counts["O"]):
            self.style = "bare"


def _find_key(counts: Mapping[str, int]) -> str | None:
    """In a column of pairs, such as CoNLL-U's `SpaceAfter=No|name=B-PER`, the key whose values are tags."""
    if 2 * sum(count for cell, count in counts.items() if "=" in cell or cell in _BLANKS) <= sum(counts.values()):
        return None
    votes: Counter[str] = Counter()
    for cell, count in counts.items():
        for key, _, value in (part.partition("=") for part in cell.split("|") if "=" in part):
            votes[key] += count if value == "O" or _STYLES["prefix"].fullmatch(value) else -count
    return next((key for key, _ in (+votes).most_common() if "chunk" not in key.lower()), None)


def read_tags(cells: Sequence[Sequence[Tag]]) -> list[Mark]:
    """As in conlleval, a tag that cannot continue an entity opens one. Of a cell's tags, the outer comes first."""
    entities: list[tuple[str, list[int]]] = []
    opened: list[tuple[str, list[int]]] = []
    for index, cell in enumerate(cells):
        waiting, opened = opened, []
        for prefix, label in cell:
            alike = (entity for entity in waiting if entity[0].casefold() == label.casefold())
            if prefix not in "IMEL" or (entity := next(alike, None)) is None:
                entities.append(entity := (label, []))
            elif entity[0] != label:
                error = TagError(f"the type {label!r} follows {entity[0]!r}. Spell both in the same letter case.")
                error.index = index
                raise error
            else:
                waiting.remove(entity)
            entity[1].append(index)
            if prefix in "BIM":
                opened.append(entity)
    return [Mark(label, [(indices[0], indices[-1] + 1)]) for label, indices in entities]
