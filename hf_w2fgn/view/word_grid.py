"""The word-pair grid that a sentence's entities spell, as a table. A model shades each cell by its probability."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..core.entities import Entity, locate_entities
from ..core.scheme_grid import FIRST_THW, NNW, NONE, GridScheme
from ..core.tagger import Tagger
from ..core.text_words import Span, choose_word_rule, split_words
from .labels import show
from .layout import Hues

MAX_GRID_WORDS = 80
LEAST_SHOWN = 0.01  # a probability

GridChoice = bool | Tagger  # whether to draw it, or the model that shades it


def draw_grid(text: str, entities: Sequence[Entity], hues: Hues, model: GridChoice) -> str:
    if isinstance(model, bool) or model.processor.scheme.is_flat:
        words, types, cells = _plain_words(text, entities), [], None
    else:
        words, types = model.processor.split(text).spans, model.processor.entity_types
        cells = model.score_cells(text, LEAST_SHOWN) if len(words) <= MAX_GRID_WORDS else {}
    if len(words) > MAX_GRID_WORDS:
        return f'<p class="note">No grid: this text has more than {MAX_GRID_WORDS} words.</p>\n'
    hues.add(types)
    scheme = GridScheme([*types, *(label for label in hues if label not in types)])
    classes = scheme.encode(len(words), locate_entities(entities, words)[0])

    def draw_row(i: int) -> str:
        scores = (None if cells is None else cells.get((i, j), np.zeros(FIRST_THW + 1)) for j in range(len(words)))
        return "".join(_draw_cell(classes[i, j], cell, i < j, scheme, hues) for j, cell in enumerate(scores))

    heads = [f"<th>{show(text[start:end])}</th>" for start, end in words]
    rows = "".join(f"<tr>{head}{draw_row(i)}</tr>" for i, head in enumerate(heads))
    shading = "" if cells is None else ". Numbers are the model's probabilities; cells in italics are in no entity"
    return (
        "<details open><summary>Word-pair grid: NNW leads from a row's word to the next; a type sits at an entity's "
        f"last word (row) and first (column){shading}</summary>"
        f"<table><tr><th></th>{''.join(heads)}</tr>{rows}</table></details>\n"
    )


def _plain_words(text: str, entities: Sequence[Entity]) -> list[Span]:
    words = split_words(text, choose_word_rule([text]))
    return split_words(text, "characters") if locate_entities(entities, words)[1] else words


def _draw_cell(
    spelled: int, scores: np.ndarray | None, is_above: bool, scheme: GridScheme, hues: Mapping[str, int]
) -> str:
    """A cell that no entity spells shows the likeliest class that its side of the diagonal can have."""
    shown, styles, number = spelled, [], ""
    if scores is not None:
        shown = spelled or (NNW if is_above else FIRST_THW + int(scores[FIRST_THW:].argmax()))
        probability = scores[shown] if shown < len(scores) else 0.0
        if spelled == NONE and probability < LEAST_SHOWN:
            shown = NONE
        styles, number = [f"--p:{probability:.2f}"], f" <small>{probability:.2f}</small>"
    if shown == NONE:
        return "<td></td>"
    label = "NNW" if shown == NNW else scheme.entity_types[shown - FIRST_THW]
    styles += [] if shown == NNW else [f"--hue:{hues[label]}"]
    names = ["next" if shown == NNW else "tail", *["shaded"] * (scores is not None), *["unused"] * (not spelled)]
    return f'<td class="{" ".join(names)}" style="{";".join(styles)}">{show(label)}{number}</td>'
