"""The lines of a WebAnno TSV 3 file: its layers, its text, and a row for each token or part of a token."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from ...core.errors import InputError
from ...core.text_words import Span
from ..counting import UTF16, Counting, Ruler
from ..opening.limits import LONGEST_TEXT
from ..opening.source import Source

_LAYER = re.compile(r"#T_(SP|CH|RL)=([^|\t]+)\|?([^\t]*)\t*")
_UNIT = re.compile(r"([0-9]+-[0-9]+(?:\.[0-9]+)?)\t([0-9]{1,12})-([0-9]{1,12})\t(.*)")
_ID = re.compile(r"((?:[^\\\[]|\\.)*+)\[([0-9]+)\]")
_ESCAPE = re.compile(r"\\([\\\[\]|_;*tnrfb\0-\x1f]|->)")
_TEXT_ESCAPE = re.compile(r"\\([\\tnrfb\0-\x1f])")
_JAVA_ESCAPE = re.compile(r"""\\([\\tnrfb"']|u[0-9A-Fa-f]{4})""")  # before version 3.2
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f", "b": "\b"}


class Layer(NamedTuple):
    kind: str  # SP for spans, CH for chains, RL for relations
    name: str
    features: list[str]  # one for each column
    columns: slice

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    def slots(self) -> dict[str, str]:
        """A slot has a column of roles, and then one of targets."""
        return {roles: targets for roles, targets in pairwise(self.features) if roles.startswith("ROLE_")}

    def plain_features(self) -> list[str]:
        return [name for name in self.features if name and not name.startswith(("ROLE_", "BT_"))]


class Unit(NamedTuple):
    name: str  # such as 1-3, or 1-3.1 for a part of that token
    line: int
    span: Span
    token: str
    cells: list[str]


def split_values(cell: str, mark: str) -> list[str]:
    return re.findall(rf"(?:[^\\{mark}]|\\.)++", cell) if "\\" in cell else cell.split(mark)


def take_id(value: str) -> tuple[str, str]:
    """`PER[1]` is the value PER of annotation 1."""
    return (match[1], match[2]) if (match := _ID.fullmatch(value)) else (value, "0")


def unescaped(value: str | None) -> str | None:
    return None if value in (None, "*", "_") else _ESCAPE.sub(_character, str(value))


def _character(escape: re.Match[str]) -> str:
    return chr(int(escape[1][1:], 16)) if escape[1][0] == "u" else _CONTROLS.get(escape[1], escape[1])


def read_rows(source: Source) -> tuple[str, list[Layer], list[Unit]]:
    """The file leaves out what lies between two sentences. That is filled with white space, so that offsets hold."""
    version = re.match(r"\s*#FORMAT=WebAnno TSV (3(?:\.[0-9]+)?)\s", source.text)
    if version is None:
        raise InputError(f"{source.name} does not start with #FORMAT=WebAnno TSV 3. Export it as WebAnno TSV v3.x.")
    escapes = _JAVA_ESCAPE if version[1] in ("3", "3.0", "3.1") else _TEXT_ESCAPE
    layers: list[Layer] = []
    pieces, units, length, counted = [], [], 0, 0
    for lines, rows in _sentences(source, layers):
        sentence = (
            escapes.sub(_character, "\n".join(lines)).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        )
        gap = rows[0].span[0] - counted if rows[0].span[0] >= counted else 1  # some tools count each sentence from 0
        if length + gap > LONGEST_TEXT:
            raise InputError(f"{source.where(rows[0].line)}: the text has more than {LONGEST_TEXT:,} characters.")
        pieces += ["\n".rjust(gap) if gap else "", sentence]
        ruler, spans = _place(source, sentence, rows)
        start, length = length + gap, length + gap + len(sentence)
        units += [row._replace(span=(start + a, start + b)) for row, (a, b) in zip(rows, spans, strict=True)]
        counted = rows[0].span[0] + ruler.to_units(len(sentence))
    return "".join(pieces), layers, units


def _sentences(source: Source, layers: list[Layer]) -> Iterator[tuple[list[str], list[Unit]]]:
    """Each one's lines of text and its rows. The `layers` are filled in from the header."""
    lines: list[str] = []
    rows: list[Unit] = []
    width, is_body = 0, False
    for number, line in enumerate(source.lines(), 1):
        if line.startswith("#Text="):
            if rows:
                yield lines, rows
                lines, rows = [], []
            lines.append(line.removeprefix("#Text=").rstrip("\t"))  # a tab in the text is escaped
            is_body = True
        elif lines and (unit := _UNIT.fullmatch(line)):
            token, *cells = unit[4].split("\t")
            if len(cells) < width or any(cell.strip() for cell in cells[width:]):
                raise InputError(
                    f"{source.where(number)}: the header declares {width} columns after the token, and the row has "
                    f"{sum(map(bool, cells))}. Export the file again."
                )
            rows.append(Unit(unit[1], number, (int(unit[2]), int(unit[3])), token, [c.strip() or "_" for c in cells]))
        elif not is_body and (layer := _LAYER.fullmatch(line)):
            names = layer[3].strip().split("|")
            # The column of a slot's targets is named by their layer, which two slots may share.
            names = [f"{a} {b}" if a.startswith("ROLE_") else b for a, b in pairwise(["", *names])]
            layers.append(Layer(layer[1], layer[2], names, slice(width, width := width + len(names))))
        elif line.strip() and (not line.startswith("#") or (is_body and line.startswith("#FORMAT="))):
            raise InputError(
                f"{source.where(number)}: {line!r:.80} is out of place in WebAnno TSV. A file is one document, and "
                "after a line with #Text= each row is like '1-2<tab>4-8<tab>Haag<tab>PER'."
            )
    if rows:
        yield lines, rows
    elif any(map(str.strip, lines)):
        raise InputError(f"{source.name} ends in a sentence with no tokens. If it is cut short, copy it again.")


def _place(source: Source, sentence: str, rows: Sequence[Unit]) -> tuple[Ruler, list[Span]]:
    """Where each row lies in its sentence. The format counts UTF-16 units, but scripts write code points."""
    first, fitting = rows[0].span[0], 0
    for ruler in (Ruler(sentence, UTF16), Ruler(sentence, Counting())):
        spans: list[Span] = []
        with suppress(InputError):
            for row in rows:
                start, end = (ruler.to_points(offset - first) for offset in row.span)
                if not 0 <= start <= end or sentence[start:end] not in (row.token, _ESCAPE.sub(_character, row.token)):
                    break
                spans.append((start, end))
        if len(spans) == len(rows):
            return ruler, spans
        fitting = max(fitting, len(spans))
    row = rows[fitting]
    raise InputError(
        f"{source.where(row.line)}: the token {row.token!r:.60} is not at {row.span[0]}-{row.span[1]} in the text of "
        "its sentence. Correct it, or export the file again."
    )
