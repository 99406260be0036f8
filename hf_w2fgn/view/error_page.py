"""The error page: each text once, with its gold and its predicted entities on it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..core.entities import Entity, Key, Relation
from ..scoring.bands import has_scores, precision_recall_curve
from ..scoring.details import Detail, Details
from ..scoring.matching import CORRECT, ERROR_KINDS, MISSED, Judged, Match
from ..scoring.report import describe_matches
from .frame import asset, styled, whole_page
from .labels import Bar, Note, entity_notes, show
from .layout import Hues, draw_text
from .overview import draw_overview, kind_class
from .word_grid import draw_grid

_LEGEND = """<p class="note legend">
<span class="bar" style="--hue:210">Right: the gold and the prediction agree</span>
<span class="bar error gold">Gold that the model did not give</span>
<span class="bar error">A wrong prediction</span></p>
"""


class Section(NamedTuple):
    errors: int
    marks: str  # the classes of its bars
    searched: str
    drawn: str


class ErrorPage:
    """A notebook shows it inline, without the filters, and `html` is the whole page."""

    def __init__(self, documents: Sequence[Judged], grid: bool = False) -> None:
        scores = describe_matches(documents)
        self._types = {label: f"t{number}" for number, label in enumerate(scores["by_type"])}
        self._hues = Hues()
        self._hues.add(self._types)
        self._overview = draw_overview(scores, precision_recall_curve(documents) if has_scores(documents) else [])
        details = Details(documents)
        self._kinds = [*ERROR_KINDS, *details.kinds]
        sections = (self._section(*own, grid) for own in zip(documents, details.errors, strict=True))
        self._sections = sorted(sections, key=lambda section: -section.errors)
        wrong = sum(bool(section.errors) for section in self._sections)
        self._count = f'<p class="note">{wrong} of {len(documents)} documents have errors.</p>\n{_LEGEND}'

    @property
    def html(self) -> str:
        # A browser that runs scripts takes the inside of <noscript> as plain text, which costs it next to nothing.
        # The script draws a few documents at a time from it. A browser that runs none draws them all.
        sections = (
            f'<section data-marks="{own.marks}" data-text="{own.searched}"><noscript>{own.drawn}</noscript></section>\n'
            for own in self._sections
        )
        more = '<button id="more" type="button" hidden>Show more documents</button>\n'
        content = [self._overview, self._count, self._filters(), *sections, more]
        return "".join(whole_page(content, "Errors", asset("error_page.js")))

    def _repr_html_(self) -> str:
        sections = (f"<section>{own.drawn}</section>\n" for own in self._sections)
        return "".join(styled([self._overview, self._count, *sections]))

    def _filters(self) -> str:
        types = "".join(f'<option value="{name}">{show(label)}</option>' for label, name in self._types.items())
        kinds = "".join(f'<option value="{kind_class(kind)}">{kind}</option>' for kind in self._kinds)
        return f"""<div id="filters" role="search" hidden>
<label>Type <select id="type"><option value="">all</option>{types}</select></label>
<label>Kind <select id="kind"><option value="">all</option><option value="any">any error</option>{kinds}</select>
</label><label>Search <input id="search" type="search" placeholder="words or an id"></label>
<output id="shown" class="note"></output></div>
"""

    def _section(self, document: Judged, details: Sequence[Detail], grid: bool) -> Section:
        by_entity: dict[Key, list[Detail]] = {}
        for detail in details:
            for key in {entity.key for entity in detail.entities}:
                by_entity.setdefault(key, []).append(detail)
        bars = [bar for match in document.matches for bar in self._bars(match, by_entity)]
        errors, heading = len(document.errors) + len(details), _title(document)
        heading += f" · {errors} error{'s' * (errors != 1)}"
        if document.annotated_types is not None:
            heading += f" · scored only for {', '.join(document.annotated_types)}"
        drawn = [f"<h2>{show(heading)}</h2>\n", *draw_text(document.text, bars, self._hues)]
        if grid:
            for name, entities in (("Gold", document.gold), ("Predicted", document.predicted)):
                drawn.append(f"<h3>{name}</h3>{draw_grid(document.text, entities, self._hues)}")
        searched = show(" ".join(f"{_title(document)} {document.text}".split()))
        return Section(errors, ",".join(sorted({bar.classes for bar in bars})), searched, "".join(drawn))

    def _bars(self, match: Match, details: Mapping[Key, Sequence[Detail]]) -> Iterator[Bar]:
        """Their classes are what the filters look for."""

        def bar(entity: Entity, verdict: str = "", style: str = "") -> Bar:
            own = details.get(entity.key, ())
            kinds = {match.kind, *(detail.kind for detail in own)} - {CORRECT}
            classes = {*map(kind_class, kinds), *(self._types[side.label] for side in match.entities)}
            notes = [Note(verdict, "fault")] * bool(verdict) + _notes(entity, own)
            return Bar(entity, notes, " ".join([*sorted(classes), *["any"] * bool(kinds), *style.split()]))

        if match.kind == CORRECT:
            yield bar(match.entities[1])
            return
        if match.gold:
            yield bar(replace(match.gold, score=None), f"✗ {MISSED}" if match.kind == MISSED else "gold", "error gold")
        if match.predicted:
            yield bar(match.predicted, f"✗ {match.kind}", "error")


def _notes(entity: Entity, details: Sequence[Detail]) -> list[Note]:
    """What the entity carries, and then its errors. A wrong relation stands only among those."""
    faults = []
    for detail in details:
        for subject, value, verdict in (
            (detail.predicted, detail.predicted_value, "wrong"),
            (detail.gold, detail.gold_value, MISSED),
        ):
            if isinstance(value, Relation) and subject and subject.key == entity.key:
                faults.append(Note(f"✗ {verdict}: {value.type}", "fault", value))
        if isinstance(detail.gold_value, str):
            faults.append(Note(f"✗ gold: {detail.gold_value}", "fault"))
    wrong = {note.relation for note in faults} - {None}
    return [note for note in entity_notes(entity) if note.relation not in wrong] + faults


def _title(document: Judged) -> str:
    return f"Document {document.number}" if document.id is None else str(document.id)
