"""The top of the error page: the scores, the errors by kind, the confusion of types and the commonest mistakes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from ..scoring.details import WRONG_CODE
from ..scoring.matching import MISSED, SPURIOUS
from ..scoring.mistakes import CONFIDENT, mention_key
from .labels import show
from .score_tables import NO_ENTITY, Scores, attribute_rows, code_summary, relation_rows, shape_rows
from .terminal import MEASURE_HEADS, percents

LISTED = 8

Case = tuple[str, ...]  # a kind of error with a type and a mention, or a gold type with a predicted one


def kind_class(kind: str) -> str:
    return kind.replace(" ", "-")


class Overview:
    """Its buttons set the filters. Those of single mistakes are `cases`, each with a class and a name."""

    def __init__(self, scores: Scores, types: Mapping[str, str], curve: str) -> None:
        self.cases: dict[Case, tuple[str, str]] = {}
        errors = scores["error_kinds"] | scores["detail_errors"]
        slips = {(slip["type"], slip["text"]): slip["score"] for slip in reversed(scores["likely_slips"][:LISTED])}
        frequent = {
            kind: [(row["type"], row["text"], row["count"]) for row in scores[f"most_{kind}"]]
            for kind in (MISSED, SPURIOUS)
        }
        panels = {
            "Scores by type, the worst first": _types(scores, types),
            "Scores by shape": _scores(shape_rows(scores), lambda name: _button(name, "shape", name)),
            "Errors": _table([], ([_button(kind, "kind", kind_class(kind)), count] for kind, count in errors.items())),
            "Precision and recall at each threshold": curve,
            "Most often confused: gold → predicted": self._confusions(scores),
            **{f"Most often {kind}": self._mentions(kind, rows) for kind, rows in frequent.items()},
            f"Likely annotation slips: spurious at {CONFIDENT} or more": self._mentions(
                SPURIOUS, [(*mention, f"{score:.2f}") for mention, score in reversed(slips.items())]
            ),
            "Attributes, on the entities that match": _scores(attribute_rows(scores)),
            "Codes": _codes(scores),
            "Relations": scores["relations"] and _scores(relation_rows(scores["relations"])),
            "Confusion of types: gold in rows, predicted in columns": _matrix(scores),
        }
        drawn = "".join(f"<div><h3>{name}</h3>{panel}</div>\n" for name, panel in panels.items() if panel)
        self.html = f'<div class="panels">{drawn}</div>\n'

    def _case(self, case: Case, name: str, label: str) -> str:
        return _button(label, "case", self.cases.setdefault(case, (f"c{len(self.cases)}", name))[0])

    def _mentions(self, kind: str, rows: Sequence[tuple[str, ...]]) -> str:
        def button(label: str, text: str) -> str:
            return self._case((kind, *mention_key(label, text)), f"{kind} {label}: {text:.60}", text)

        return _table([], ([button(label, text), show(label), figure] for label, text, figure in rows[:LISTED]))

    def _confusions(self, scores: Scores) -> str:
        types, counts = scores["confusion"]["types"], scores["confusion"]["counts"]
        pairs = [(-counts[i][j], a, b) for i, a in enumerate(types) for j, b in enumerate(types) if i != j]
        commonest = [((a, b), f"{a} → {b}", -count) for count, a, b in sorted(pairs)[:LISTED] if count]
        return _table([], ([self._case(case, name, name), count] for case, name, count in commonest))


def _table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """The cells are HTML. The first of a row is its heading."""
    body = "".join(f"<tr><th>{name}</th>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for name, *row in rows)
    return body and f"<table><thead><tr>{''.join(f'<th>{head}</th>' for head in heads)}</tr></thead>{body}</table>"


def _button(label: str, control: str, value: str) -> str:
    return f'<button type="button" data-filter="{control}" value="{value}">{show(label)}</button>'


def _scores(rows: Iterable[tuple[str, Scores]], draw: Callable[[str], str] = show) -> str:
    return _table(["", *MEASURE_HEADS, "gold"], ([draw(name), *percents(row), row["gold"]] for name, row in rows))


def _types(scores: Scores, types: Mapping[str, str]) -> str:
    overlap, ranked = scores["overlap"], sorted(scores["by_type"].items(), key=lambda labelled: labelled[1]["f1"])
    rows = [(_button(label, "type", types[label]), row, overlap["by_type"][label]) for label, row in ranked]
    return _table(
        ["", *MEASURE_HEADS, "overlap F1", "gold"],
        (
            [name, *percents(row), percents(lenient)[2], row["gold"]]
            for name, row, lenient in [*rows, ("(all)", scores, overlap)]
        ),
    )


def _codes(scores: Scores) -> str:
    if WRONG_CODE not in scores["detail_errors"]:
        return ""
    summary = f'<p class="note narrow">{code_summary(scores["codes"]).capitalize()}.</p>'
    return summary + _scores(
        [(name.replace("_", " "), scores["codes"][name]) for name in ("single_codes", "end_to_end")]
    )


def _matrix(scores: Scores) -> str:
    labels, counts = [*map(show, scores["confusion"]["types"]), NO_ENTITY], scores["confusion"]["counts"]
    most = max(count for i, row in enumerate(counts) for j, count in enumerate(row) if i != j or not count)

    def cells(i: int) -> Iterator[str]:
        for j, count in enumerate(counts[i]):
            shade = f' class="confused" style="--share:{count / most:.2f}"' if count and i != j else ""
            yield f"<td{shade}>{count or ''}</td>"

    heads = "".join(f"<th><span>{label}</span></th>" for label in labels)
    body = "".join(f"<tr><th>{label}</th>{''.join(cells(i))}</tr>" for i, label in enumerate(labels))
    return f'<table class="matrix"><thead><tr><th></th>{heads}</tr></thead>{body}</table>'
