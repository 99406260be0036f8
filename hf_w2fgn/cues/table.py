"""Reading a table of cues. A row gives a cue, its attribute, its direction and how far it reaches."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping
from itertools import islice, product
from pathlib import Path
from typing import Any, NamedTuple

from ..core.errors import InputError, check_choice
from ..corpus.opening.tables import table_records
from ..corpus.reading import Reading
from ..terms.folding import fold

OURS = Path(__file__).with_name("cues.csv")
MEANINGS = NEGATED, UNCERTAIN, HYPOTHETICAL, FAMILY = "negated", "uncertain", "hypothetical", "family"
DIRECTIONS = ("end", "undo", "backward", "answer", "forward", "heading", "none")  # in the order in which they act
MOST_SPELLINGS = 10_000  # of one row

_CHOICE = re.compile(r"\{([^{}]*)\}")


class Rule(NamedTuple):
    direction: str
    meaning: str
    words: int | None  # the most between the cue and the nearest entity


def read_cues(path: str | os.PathLike[str] = OURS) -> dict[str, tuple[Rule, ...]]:
    """The rules of each cue, which is folded."""
    records, rules = table_records(Path(path), Reading(), "cue"), defaultdict(set)
    for place, row in records.objects():
        cells = {str(name).strip().lower(): "" if cell is None else str(cell).strip() for name, cell in row.items()}
        with records.at(place):
            found = _read_rules(cells) if any(cells.values()) else []
            for cue in _spellings(cells["cue"]) if found else ():
                rules[fold(cue)].update(found)
    if not rules:
        raise InputError(f"{path} has no cues.")
    return {cue: tuple(sorted(found, key=_rank)) for cue, found in rules.items()}


def _rank(rule: Rule) -> tuple[Any, ...]:
    return DIRECTIONS.index(rule.direction), rule.meaning, rule.words is None, rule.words


def _read_rules(cells: Mapping[str, str]) -> list[Rule]:
    if not {"cue", "attribute", "direction"} <= cells.keys():
        raise InputError(f"a table of cues needs the columns cue, attribute and direction. It has {list(cells)}.")
    direction = cells["direction"].lower()
    words = cells.get("words", "").removesuffix(".0")  # pandas writes floats in a column that has blanks
    check_choice("the direction", direction, DIRECTIONS)
    if words and not words.isdecimal():
        raise InputError(f"words must be a whole number or blank, not {words!r:.40}.")
    if not (cells["attribute"] or direction in ("end", "none")):
        raise InputError(f"the attribute is blank. Give one of {', '.join(MEANINGS)}.")
    meanings = _spellings(cells["attribute"].lower()) if cells["attribute"] else MEANINGS
    for meaning in meanings:
        check_choice("the attribute", meaning, MEANINGS)
    return [Rule(direction, meaning, int(words) if words else None) for meaning in meanings]


def _spellings(cell: str) -> list[str]:
    """`no {sign|signs} of` has two."""
    choices = [part.split("|") if number % 2 else [part] for number, part in enumerate(_CHOICE.split(cell))]
    found = list(islice(map("".join, product(*choices)), MOST_SPELLINGS + 1))
    if len(found) > MOST_SPELLINGS or not all(map(fold, found)) or any(mark in found[0] for mark in "{}"):
        raise InputError(
            f"{cell!r:.80} must spell from 1 to {MOST_SPELLINGS:,} cues, none empty, and close each brace."
        )
    return found
