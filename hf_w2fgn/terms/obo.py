"""An ontology in the OBO format, as rows of a term list."""

import re
from collections.abc import Iterator

from ..core.errors import InputError
from ..corpus.opening.records import Record, Records
from ..corpus.opening.source import Source

_EXACT_SYNONYM = re.compile(r'"((?:[^"\\]|\\.)*)"\s+EXACT\b')
_ESCAPE = re.compile(r"\\(.)")


def obo_records(source: Source) -> Records:
    """The name and the exact synonyms of each term that is not obsolete. Other synonyms mean something else."""
    try:
        from obonet.read import get_sections
    except ImportError:
        raise InputError("An OBO file needs obonet. In a clone of hf_w2fgn, run: pip install '.[obo]'") from None
    # obonet takes a blank line for the end of a stanza, and nothing else.
    lines = (line for line in source.whole().lines() if line.strip())
    try:
        _, stanzas, _, _ = get_sections(part for line in lines for part in ["", line][not line.startswith("[") :])
    except ValueError as error:
        raise InputError(f"{source.name} cannot be read as OBO. {' '.join(str(error).split()):.200}") from None

    def rows() -> Iterator[tuple[str, Record]]:
        for stanza in stanzas:
            if stanza.get("is_obsolete") == "true":
                source.reading.ignore("obsolete terms")
            elif "name" in stanza and "id" in stanza:
                synonyms = [found[1] for text in stanza.get("synonym", ()) if (found := _EXACT_SYNONYM.match(text))]
                name, *others = (_ESCAPE.sub(_unescaped, text) for text in (stanza["name"], *synonyms))
                for term in filter(str.strip, (name, *others)):
                    yield stanza["id"], {"term": term, "code": stanza["id"], "name": name}

    return Records(source.name, source.reading, [], rows(), unit="term")


def _unescaped(escape: re.Match[str]) -> str:
    return " " if escape[1] in "nWt" else escape[1]
