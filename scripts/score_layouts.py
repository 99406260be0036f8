"""Score a model on one annotated corpus in the layouts that PDFs, forms and hospital systems give text.

It prints a Markdown table. `--layout_fixes` shows what the model scores with only some of the fixes, or with none.
"""

import argparse
import random
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any

import regex
from join_sentences import join

from hf_w2fgn import load_corpus, load_pipeline, score_entities
from hf_w2fgn.core.text_layout import LAYOUT_FIXES

Row = dict[str, Any]
Edit = tuple[int, int, str]
Layout = Callable[[str, random.Random], Iterable[Edit]]

SENTENCES = 10  # in a document
COLUMNS = 60
HYPHENATED = 0.3  # of the long words

LONG_WORD = regex.compile(r"\p{Latin}{7,}")
UNBROKEN = regex.compile(r" ?(?:\p{Han}\p{P}*|[^ \p{Han}]+)")


def invisible(text: str, generator: random.Random) -> Iterator[Edit]:
    """A soft hyphen in each long word, and a zero-width space in each run of Chinese."""
    for word in regex.finditer(rf"{LONG_WORD.pattern}|\p{{Han}}{{5,}}", text):
        cut = generator.randint(word.start() + 2, word.end() - 3)
        yield cut, cut, "\xad" if LONG_WORD.match(word[0]) else "\u200b"


def hyphenated(text: str, generator: random.Random) -> Iterator[Edit]:
    """Some long words are cut, and as large a share of the real hyphens end a line."""
    for word in regex.finditer(rf"{LONG_WORD.pattern}|(?<=\w)-(?=\w)", text):
        if generator.random() < HYPHENATED:
            cut = word.end() if word[0] == "-" else generator.randint(word.start() + 2, word.end() - 3)
            yield cut, cut, "\n" if word[0] == "-" else "-\n"


def capitals(text: str, generator: random.Random) -> Iterator[Edit]:
    return ((*letter.span(), letter[0].upper()) for letter in regex.finditer(r"\p{Ll}", text))


def no_final_stop(text: str, generator: random.Random) -> Iterator[Edit]:
    return ((*stop.span(), "") for stop in regex.finditer(r" ?[.。]\Z", text))


def no_stops(text: str, generator: random.Random) -> Iterator[Edit]:
    """Each full stop between sentences becomes a line break, and the last one goes."""
    for stop in regex.finditer(r" ?(?:[.。]\n|。|\. (?=\p{Lu}\p{Ll})|\.\Z)", text):
        yield *stop.span(), "\n" * (stop.end() < len(text))


def wrapped(text: str, generator: random.Random) -> Iterator[Edit]:
    column = 0
    for word in UNBROKEN.finditer(text):
        width, space = sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in word[0]), word[0][0] == " "
        column += width
        if column > max(COLUMNS, width):
            yield word.start(), word.start() + space, "\n"
            column = width - space


def lay_out(row: Row, layout: Layout, generator: random.Random) -> Row:
    """The same entities in the edited text. No edit removes an entity's first or last character."""
    characters = list(row["text"])
    before = [""] * (len(characters) + 1)
    edges = {at for entity in row["entities"] for start, end in entity["spans"] for at in (start, end - 1)}
    for start, end, new in layout(row["text"], generator):
        if start == end:
            before[start] += new
        elif new.strip() or edges.isdisjoint(range(start, end)):
            characters[start:end] = [new, *[""] * (end - start - 1)]
    parts = [part for pair in zip(before, characters, strict=False) for part in pair]
    ends = list(accumulate(map(len, parts)))
    entities = [
        {"entity_group": entity["entity_group"], "spans": [[ends[2 * a], ends[2 * b - 1]] for a, b in entity["spans"]]}
        for entity in row["entities"]
    ]
    return {"text": "".join(parts), "entities": entities}


def layouts(rows: Sequence[Row], seed: int = 0) -> dict[str, list[Row]]:
    """The corpus in each layout."""
    generator = random.Random(seed)
    groups = [rows[start : start + SENTENCES] for start in range(0, len(rows), SENTENCES)]
    separator = "" if regex.search(r"\p{Han}", rows[0]["text"]) else " "
    documents, lines = ([join(group, joiner) for group in groups] for joiner in (separator, "\n"))
    edited: dict[str, tuple[Sequence[Row], Layout]] = {
        "As annotated": (rows, lambda *_: ()),
        "Soft hyphens or zero-width spaces in long words": (rows, invisible),
        "Some words hyphenated at a line end": (rows, hyphenated),
        "ALL CAPS": (rows, capitals),
        "Each text alone, without its final full stop": (rows, no_final_stop),
        f"Each text alone, wrapped at {COLUMNS} columns": (rows, wrapped),
        f"{SENTENCES} texts in a paragraph": (documents, lambda *_: ()),
        f"That paragraph, wrapped at {COLUMNS} columns": (documents, wrapped),
        "A sentence to a line, without full stops": (lines, no_stops),
    }
    return {name: [lay_out(row, layout, generator) for row in corpus] for name, (corpus, layout) in edited.items()}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("corpus")
    parser.add_argument("--layout_fixes", nargs="*", choices=LAYOUT_FIXES, help="in place of the model's own")
    parser.add_argument("--dtype")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args(argv)
    ner = load_pipeline(args.model, dtype=args.dtype)
    if args.layout_fixes is not None:
        ner.processor.layout_fixes = args.layout_fixes
    print("| Layout | Precision | Recall | F1 |\n|---|---|---|---|")
    for name, rows in layouts(list(load_corpus(args.corpus)), args.seed).items():
        scores = score_entities(ner([row["text"] for row in rows]), [row["entities"] for row in rows])
        print(f"| {name} |", *(f"{100 * scores[metric]:.1f} |" for metric in ("precision", "recall", "f1")), flush=True)


if __name__ == "__main__":
    main()
