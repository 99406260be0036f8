"""Join a corpus's sentences into long documents, to see whether a score holds on them."""

import argparse
from collections.abc import Sequence
from typing import Any

from hf_w2fgn import load_corpus, write_corpus


def join(rows: Sequence[Any], separator: str) -> dict[str, Any]:
    entities, offset = [], 0
    for row in rows:
        for entity in row["entities"]:
            spans = [[start + offset, end + offset] for start, end in entity["spans"]]
            entities.append({"entity_group": entity["entity_group"], "spans": spans})
        offset += len(row["text"]) + len(separator)
    return {"text": separator.join(row["text"] for row in rows), "entities": entities}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input")
    parser.add_argument("output", help="a JSON Lines file")
    parser.add_argument("--sentences", type=int, default=50, help="in a document")
    parser.add_argument("--separator", default="", help="between two sentences (default: nothing)")
    args = parser.parse_args()
    rows = list(load_corpus(args.input))
    starts = range(0, len(rows), args.sentences)
    write_corpus((join(rows[start : start + args.sentences], args.separator) for start in starts), args.output)


if __name__ == "__main__":
    main()
