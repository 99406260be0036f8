"""The documents and mentions of each code, and of each wording that has none."""

import os
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..core.errors import InputError
from ..corpus.reading import Reading
from ..cues.applying import ATTRIBUTE_OF
from ..cues.table import MEANINGS
from ..terms.folding import fold
from ..view.rows.entity_table import ATTRIBUTE, Row, arrow_schema, arrow_table, as_text, column_of
from .mentions import Mentions

_FLAGS = {"true": True, "1": True, "1.0": True, "yes": True, "false": False, "0": False, "0.0": False, "no": False}
_FLAGS |= {"": False, "none": False}


class Counts(NamedTuple):
    columns: dict[str, type]
    rows: list[list[Any]]  # the commonest first

    def to_arrow(self) -> Any:
        return arrow_table(self.rows, arrow_schema(self.columns))


@dataclass(slots=True)
class Group:
    number: int
    cells: tuple[str, ...]  # of the columns that split the counts
    code: str | None
    name: str | None
    types: set[str] = field(default_factory=set)
    mentions: list[int] = field(default_factory=lambda: [0] * (1 + len(MEANINGS)))  # findings, and then by meaning


def count_entities(documents: Any, by: str | Sequence[str] | None = None, *, cues: Any = None) -> Any:
    """A DataFrame with a row for each code, or wording with none. `documents` and `mentions` count its findings.

    Args:
        documents: A corpus, a table of entities, a path, or a list of paths with the oldest first.
        by: Columns that split the counts.
        cues: A table of your own, or False to go by only the attributes that the entities have.
    """
    are_paths = isinstance(documents, list | tuple) and documents and isinstance(documents[0], str | os.PathLike)
    mentions = Mentions(documents if are_paths else [documents], cues, Reading())
    return count_mentions(mentions, [by] if isinstance(by, str) else by or []).to_arrow().to_pandas()


def count_mentions(mentions: Mentions, by: Sequence[str]) -> Counts:
    """Rows may come in any order, so each finding leaves twelve bytes by which its documents are counted."""
    by = list(dict.fromkeys(by))
    groups: dict[tuple[Any, ...], Group] = {}
    by_cells: dict[tuple[Any, ...], list[Group]] = {}  # the same groups, by the cells as they are written
    numbers, pairs = array("i"), array("q")
    sources = [(name, column_of(name)) for name in by]
    for document, row in mentions:
        cells = tuple(_text(row.get(name, row.get(renamed))) for name, renamed in sources)
        written = cells, row["entity_group"], (code := row.get("code")), None if code else row.get("text")
        if (found := by_cells.get(written)) is None:
            found = by_cells[written] = list(_groups_of(row, cells, groups))
        places = _places(row)
        for group in found:
            for place in places:
                group.mentions[place] += 1
            if places == [0]:
                numbers.append(group.number)
                pairs.append(hash((group.number, str(document))))
    for name, renamed in sources if mentions.columns else ():
        if not {name, renamed} & mentions.columns:
            raise InputError(
                f"--by names the column {name!r:.80}, which the input lacks. It has {sorted(mentions.columns)[:50]}."
            )
    documents = np.bincount(np.asarray(numbers)[np.unique(pairs, return_index=True)[1]], minlength=len(groups)).tolist()
    known = [place for place, meaning in enumerate(MEANINGS, 1) if ATTRIBUTE_OF[meaning][0] in mentions.known]
    columns: dict[str, type] = {"code": str, "name": str, "type": str, "documents": int, "mentions": int}
    columns |= {MEANINGS[place - 1]: int for place in known}
    ranked = sorted(
        groups.values(),
        key=lambda group: (
            -documents[group.number],
            -group.mentions[0],
            group.cells,
            group.name or "",
            group.code or "",
        ),
    )
    rows = [
        [*group.cells, group.code, group.name, ", ".join(sorted(group.types)), documents[group.number]]
        + [group.mentions[place] for place in (0, *known)]
        for group in ranked
    ]
    return Counts({f"source_{name}" if name in columns else name: str for name in by} | columns, rows)


def _groups_of(row: Row, cells: tuple[str, ...], groups: dict[tuple[Any, ...], Group]) -> Iterator[Group]:
    label, wording = _text(row["entity_group"]), " ".join(_text(row.get("text")).split())
    codes, names = ([part.strip() for part in _text(row.get(name)).split("|")] for name in ("code", "code_name"))
    if len(names) != len(codes):
        names = ["|".join(names)] if len(codes) == 1 else [""] * len(codes)
    for code, name in {code: name for code, name in zip(codes, names, strict=True) if code}.items() or [("", wording)]:
        key = (cells, code) if code else (cells, label, fold(wording))
        group = groups.setdefault(key, Group(len(groups), cells, code or None, None))
        group.name = group.name or name or (wording if len(codes) == 1 else None)
        group.types.add(label)
        yield group


def _places(row: Row) -> list[int]:
    """In `Group.mentions`. A mention that is both negated and about the family counts as each."""
    places = []
    for place, column, wanted in _MARKS:
        if (cell := row.get(column)) and cell != "false":
            spelled = str(cell).strip().lower()
            if wanted is True and spelled not in _FLAGS:
                raise InputError(f"{column} must be true or false, not {cell!r:.80}.")
            if _FLAGS[spelled] if wanted is True else spelled == wanted:
                places.append(place)
    return places or [0]


_MARKS = [(place, ATTRIBUTE + ATTRIBUTE_OF[name][0], ATTRIBUTE_OF[name][1]) for place, name in enumerate(MEANINGS, 1)]


def _text(cell: Any) -> str:
    return cell.strip() if isinstance(cell, str) else "" if cell is None else as_text(cell)
