"""The error page: each text once, with its gold and its predicted entities on it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from ..scoring.attributes import gold_attribute_names, set_attributes
from ..scoring.bands import has_scores, precision_recall_curve
from ..scoring.matching import CORRECT, ERROR_KINDS, MISSED, Judged, Match
from ..scoring.report import describe_matches
from .frame import asset, styled, whole_page
from .layout import Bar, Hues, attribute_words, draw_text, show
from .overview import draw_overview, kind_class
from .word_grid import draw_grid

_LEGEND = """<p class="note legend">
<span class="bar" style="--hue:210">Right: the gold and the prediction agree</span>
<span class="bar error gold">Gold that the model did not give</span>
<span class="bar error">A wrong prediction</span></p>
"""


class ErrorPage:
    """A notebook shows it inline, without the filters, and `html` is the whole page."""

    def __init__(self, documents: Sequence[Judged], grid: bool = False) -> None:
        scores = describe_matches(documents)
        self._types = {label: f"t{number}" for number, label in enumerate(scores["by_type"])}
        self._hues = Hues()
        self._hues.add(self._types)
        self._overview = draw_overview(scores, precision_recall_curve(documents) if has_scores(documents) else [])
        names = gold_attribute_names(documents)
        ranked = sorted(documents, key=lambda document: -len(document.errors))
        self._sections = [(document, "".join(self._draw(document, names, grid))) for document in ranked]
        wrong = sum(bool(document.errors) for document in documents)
        self._count = f'<p class="note">{wrong} of {len(documents)} documents have errors.</p>\n{_LEGEND}'

    @property
    def html(self) -> str:
        # A browser that runs scripts takes the inside of <noscript> as plain text, which costs it next to nothing.
        # The script draws a few documents at a time from it. A browser that runs none draws them all.
        sections = (
            f'<section data-marks="{",".join(sorted(set(map(self._classes, document.matches))))}" '
            f'data-text="{show(" ".join(f"{_title(document)} {document.text}".split()))}">'
            f"<noscript>{drawn}</noscript></section>\n"
            for document, drawn in self._sections
        )
        more = '<button id="more" type="button" hidden>Show more documents</button>\n'
        content = [self._overview, self._count, self._filters(), *sections, more]
        return "".join(whole_page(content, "Errors", asset("error_page.js")))

    def _repr_html_(self) -> str:
        sections = (f"<section>{drawn}</section>\n" for _, drawn in self._sections)
        return "".join(styled([self._overview, self._count, *sections]))

    def _filters(self) -> str:
        types = "".join(f'<option value="{name}">{show(label)}</option>' for label, name in self._types.items())
        kinds = "".join(f'<option value="{kind_class(kind)}">{kind}</option>' for kind in ERROR_KINDS)
        return f"""<div id="filters" role="search" hidden>
<label>Type <select id="type"><option value="">all</option>{types}</select></label>
<label>Kind <select id="kind"><option value="">all</option><option value="error">any error</option>{kinds}</select>
</label><label>Search <input id="search" type="search" placeholder="words or an id"></label>
<output id="shown" class="note"></output></div>
"""

    def _classes(self, match: Match) -> str:
        """What the filters look for."""
        kind = [] if match.kind == CORRECT else ["error", kind_class(match.kind)]
        return " ".join([*kind, *sorted({self._types[entity.label] for entity in match.entities})])

    def _draw(self, document: Judged, attribute_names: Collection[str], grid: bool) -> Iterator[str]:
        errors = len(document.errors)
        yield f"<h2>{show(_title(document))} · {errors} error{'s' * (errors != 1)}</h2>\n"
        bars = [bar for match in document.matches for bar in self._bars(match, attribute_names)]
        yield from draw_text(document.text, bars, self._hues)
        if grid:
            for name, entities in (("Gold", document.gold), ("Predicted", document.predicted)):
                yield f"<h3>{name}</h3>{draw_grid(document.text, entities, self._hues)}"

    def _bars(self, match: Match, attribute_names: Collection[str]) -> Iterator[Bar]:
        classes = self._classes(match)
        if match.kind == CORRECT:
            gold, predicted = map(set_attributes, match.entities)
            differs = any(gold.get(name) != predicted.get(name) for name in attribute_names)
            yield Bar(match.entities[1], [f"gold: {attribute_words(gold) or 'no attributes'}"] * differs, classes)
            return
        if match.gold:
            unscored = replace(match.gold, score=None)
            yield Bar(unscored, [f"✗ {MISSED}" if match.kind == MISSED else "gold"], f"{classes} gold")
        if match.predicted:
            yield Bar(match.predicted, [f"✗ {match.kind}"], classes)


def _title(document: Judged) -> str:
    return f"Document {document.number}" if document.id is None else str(document.id)
