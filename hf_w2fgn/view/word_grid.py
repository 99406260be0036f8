"""The word-pair grid that a sentence's entities spell, as a table."""

from collections.abc import Mapping, Sequence

from ..core.entities import Entity, locate_entities
from ..core.scheme_grid import FIRST_THW, NNW, GridScheme
from ..core.words import choose_word_rule, split_words
from .labels import show

MAX_GRID_WORDS = 80


def draw_grid(text: str, entities: Sequence[Entity], hues: Mapping[str, int]) -> str:
    for rule in (choose_word_rule([text]), "characters"):
        words = split_words(text, rule)
        exact, inexact = locate_entities(entities, words)
        if not inexact:
            break
    if len(words) > MAX_GRID_WORDS:
        return f'<p class="note">No grid: this text has more than {MAX_GRID_WORDS} words.</p>\n'
    scheme = GridScheme(list(hues))

    def cell(value: int) -> str:
        if value < FIRST_THW:
            return '<td class="next">NNW</td>' if value == NNW else "<td></td>"
        label = scheme.entity_types[value - FIRST_THW]
        return f'<td class="tail" style="--hue:{hues[label]}">{show(label)}</td>'

    heads = [f"<th>{show(text[start:end])}</th>" for start, end in words]
    grid = scheme.encode(len(words), exact).tolist()
    rows = "".join(f"<tr>{head}{''.join(map(cell, row))}</tr>" for head, row in zip(heads, grid, strict=True))
    return (
        "<details open><summary>Word-pair grid: NNW leads from a row's word to the next; a type sits at an entity's "
        "last word (row) and first (column)</summary>"
        f"<table><tr><th></th>{''.join(heads)}</tr>{rows}</table></details>\n"
    )
