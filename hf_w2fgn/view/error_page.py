"""The error page: each text once, with its gold and its predicted entities on it."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..core.decoding_options import Threshold
from ..core.entities import KINDS, Entity, Key, Relation
from ..scoring.bands import has_scores, precision_recall_curve
from ..scoring.details import Detail, Details
from ..scoring.matching import CORRECT, ERROR_KINDS, MISSED, Judged, Match
from ..scoring.metrics import kinds_by_key
from ..scoring.mistakes import document_name, mention_of
from ..scoring.report import describe_matches
from .curve import Advice, draw_curve
from .frame import asset, styled, whole_page
from .labels import Bar, Note, entity_notes, show, show_score
from .layout import Hues, draw_text
from .overview import Overview, kind_class
from .score_tables import Scores
from .terminal import percents
from .word_grid import GridChoice, draw_grid

_LEGEND = """<p class="note legend">
<span class="bar" style="--hue:210">Right: the gold and the prediction agree</span>
<span class="bar error gold">Gold that the model did not give</span>
<span class="bar error">A wrong prediction</span></p>
"""


class Section(NamedTuple):
    errors: int
    marks: str  # JSON: the classes and the mention of each bar
    name: str
    text: str
    drawn: str


class Source(NamedTuple):
    """What was scored. `candidates` are the predictions with no threshold, for the curve."""

    predictions: str
    is_model: bool
    gold: str
    threshold: Threshold
    candidates: Sequence[Judged]
    advice: Advice = Advice()

    def describe(self) -> str:
        if isinstance(self.threshold, dict):
            floors = ", ".join(f"{label} {floor:g}" for label, floor in self.threshold.items())
        else:
            floors = f"{self.threshold:g}" if self.threshold else "none" if self.is_model else "as in the file"
        role = "Model" if self.is_model else "Predictions"
        return f"{role}: {self.predictions} · Gold: {self.gold} · Threshold: {floors}"


class ErrorPage:
    """A notebook shows it inline, without the filters, and `html` is the whole page."""

    def __init__(self, documents: Sequence[Judged], grid: GridChoice = False, source: Source | None = None) -> None:
        details = Details(documents)
        scores = describe_matches(documents, details)
        self._types = {label: f"t{number}" for number, label in enumerate(scores["by_type"])}
        self._hues = Hues()
        self._hues.add(self._types)
        overview = Overview(scores, self._types, _curve(documents, scores, source))
        self._cases, self._overview = overview.cases, _heading(scores, source) + overview.html
        self._kinds = [*ERROR_KINDS, *details.kinds]
        sections = (self._section(*pair, grid) for pair in zip(documents, details.errors, strict=True))
        self._sections = sorted(sections, key=lambda section: -section.errors)
        wrong = sum(bool(section.errors) for section in self._sections)
        self._count = f'<p class="note">{wrong} of {len(documents)} documents have errors.</p>\n{_LEGEND}'

    @property
    def html(self) -> str:
        # A browser that runs scripts takes the inside of <noscript> as plain text, which costs it next to nothing.
        # The script draws a few documents at a time from it. A browser that runs none draws them all.
        sections = (
            f'<section data-marks="{section.marks}" data-name="{section.name}" data-text="{section.text}">'
            f"<noscript>{section.drawn}</noscript></section>\n"
            for section in self._sections
        )
        more = '<button id="more" type="button" hidden>Show more documents</button>\n'
        content = [self._overview, self._count, self._filters(), *sections, more]
        return "".join(whole_page(content, "Errors", asset("error_page.js")))

    def _repr_html_(self) -> str:
        sections = (f"<section>{section.drawn}</section>\n" for section in self._sections)
        return "".join(styled([self._overview, self._count, *sections]))

    def _filters(self) -> str:
        """A browser must not fill them in again on going back, since the script would not hear of it."""
        choices: dict[tuple[str, str], Iterable[tuple[str, str]]] = {
            ("Type", "type"): ((name, label) for label, name in self._types.items()),
            ("Shape", "shape"): ((name, name) for name in KINDS),
            ("Kind", "kind"): [("any", "any error"), *((kind_class(kind), kind) for kind in self._kinds)],
            ("Mistake", "case"): self._cases.values(),
        }
        selects = "".join(
            f'<label>{label} <select id="{name}" autocomplete="off"><option value="">all</option>'
            + "".join(f'<option value="{value}">{show(text)}</option>' for value, text in options)
            + "</select></label>\n"
            for (label, name), options in choices.items()
        )
        return f"""<div id="filters" role="search" hidden>{selects}
<label>Words <input id="search" type="search" size="14" autocomplete="off"></label>
<label>Document <input id="name" type="search" size="6" placeholder="id" autocomplete="off"></label>
<output id="shown" class="note"></output></div>
"""

    def _section(self, document: Judged, details: Sequence[Detail], grid: GridChoice) -> Section:
        by_entity: dict[Key, list[Detail]] = {}
        for detail in details:
            links = (value for value in (detail.gold_value, detail.predicted_value) if isinstance(value, Relation))
            causes = {(link.spans, link.label) for link in links} - document.keys[CORRECT]
            for key in {entity.key for entity in detail.entities} | causes:
                by_entity.setdefault(key, []).append(detail)
        shapes = kinds_by_key(document)
        bars = [bar for match in document.matches for bar in self._bars(document.text, match, by_entity, shapes)]
        marks = show(json.dumps([[bar.classes, bar.entity.word] for bar in bars], ensure_ascii=False))
        bars = [bar._replace(classes=f"{bar.classes} m{number}") for number, bar in enumerate(bars)]
        errors, heading = len(document.errors) + len(details), _title(document)
        heading += f" · {errors} error{'s' * (errors != 1)}"
        if document.annotated_types is not None:
            heading += f" · scored only for {', '.join(document.annotated_types)}"
        drawn = [f"<h2>{show(heading)}</h2>\n", *draw_text(document.text, bars, self._hues)]
        if grid:
            for name, entities, model in (("Gold", document.gold, True), ("Predicted", document.predicted, grid)):
                drawn.append(f"<h3>{name}</h3>{draw_grid(document.text, entities, self._hues, model)}")
        name, text = (show(" ".join(part.split())) for part in (str(document_name(document)), document.text))
        return Section(errors, marks, name, text, "".join(drawn))

    def _bars(
        self, text: str, match: Match, details: Mapping[Key, Sequence[Detail]], shapes: Mapping[Key, str]
    ) -> Iterator[Bar]:
        """Their classes are what the filters look for."""
        cases = tuple(entity.label for entity in match.entities), (match.kind, *mention_of(text, match.entities[0]))
        shared = {name for entity in match.entities for name in (self._types[entity.label], shapes[entity.key])}
        shared |= {self._cases[case][0] for case in cases if case in self._cases}

        def bar(entity: Entity, verdict: str = "", style: str = "") -> Bar:
            faults = details.get(entity.key, ())
            kinds = {match.kind, *(detail.kind for detail in faults)} - {CORRECT}
            classes = {*map(kind_class, kinds), *shared}
            notes = [Note(verdict, "fault")] * bool(verdict) + _notes(entity, faults)
            return Bar(entity, notes, " ".join([*sorted(classes), *["any"] * bool(kinds), *style.split()]))

        if match.kind == CORRECT:
            yield bar(match.entities[1])
            return
        if match.gold:
            yield bar(replace(match.gold, score=None), f"✗ {MISSED}" if match.kind == MISSED else "gold", "error gold")
        if match.predicted:
            yield bar(match.predicted, f"✗ {match.kind}", "error")


def _heading(scores: Scores, source: Source | None) -> str:
    precision, recall, whole = percents(scores)
    about = [source.describe()] if source else []
    if scores["calibration_error"] is not None:
        about.append(f"Expected calibration error: {scores['calibration_error']:.3f}")
    return (
        f"<h1>F1 {whole} <small>precision {precision}, recall {recall}</small></h1>\n"
        f'<p class="note source">{show(" · ".join(about))}</p>\n'
    )


def _curve(documents: Sequence[Judged], scores: Scores, source: Source | None) -> str:
    candidates = source.candidates if source else documents
    curve = precision_recall_curve(candidates) if has_scores(candidates) else []
    model = source.predictions if source and source.is_model else "MODEL"
    return draw_curve(curve, scores, model, source.advice if source else Advice())


def _notes(entity: Entity, details: Sequence[Detail]) -> list[Note]:
    """What the entity carries, and then its errors. A wrong relation stands only among those."""
    faults = []
    for detail in details:
        for subject, value, verdict in (
            (detail.predicted, detail.predicted_value, "wrong"),
            (detail.gold, detail.gold_value, MISSED),
        ):
            if isinstance(value, Relation) and subject and subject.key == entity.key:
                faults.append(Note(f"✗ {verdict}: {value.type}{show_score(value.score)}", "fault", value))
        if isinstance(detail.gold_value, str):
            faults.append(Note(f"✗ gold: {detail.gold_value}", "fault"))
    wrong = {note.relation for note in faults} - {None}
    return [note for note in entity_notes(entity) if note.relation not in wrong] + faults


def _title(document: Judged) -> str:
    return f"Document {document.number}" if document.id is None else str(document.id)
