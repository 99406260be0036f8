"""Naming the formats that are not read, so that nobody is told to mend a file that is sound."""

import re

_EXPORT = "Export it as JSON Lines, CSV or a column file."
_SIGNATURES = {
    rb"\x78[\x01\x9c\xda]": "a binary file, compressed as a spaCy DocBin is. A DocBin is read if its name ends in "
    ".spacy.",
    rb"(?s)PK\x03\x04.*(\[Content_Types\]|_rels/|docProps/|xl/|mimetype)": "an Excel, Word or other office file. A "
    "workbook is read if its name ends in .xlsx or .ods. Save anything else as text.",
    rb"PK\x03\x04": "a zip file, which is read if its name ends in .zip and it is not inside another.",
    rb"\xd0\xcf\x11\xe0": "an old Excel or Word file. A workbook is read if its name ends in .xls. Save anything "
    "else as text.",
    rb"%PDF-": "a PDF file, which is not read. Extract its text first.",
    rb"PAR1\x15": "a Parquet file, which is read if its name ends in .parquet.",
    rb"SQLite format 3\0": f"an SQLite database, which is not read. {_EXPORT}",
    rb"\x80[\x02-\x05]": f"a Python pickle, which is not read. {_EXPORT}",
    rb"(?s).{257}ustar[\0 ]": "a tar archive, which is not read. Unpack it, and name its folder.",
    rb"BZh.1AY&SY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": "compressed, and not with gzip or zip. Unpack it.",
}
_MARKUP = {
    r"\A\s*<(\?xml|!DOCTYPE|collection\b|html\b)": "is XML or HTML, which is not read",
    r"\[[@$][^\]\n]{1,200}#[^\]\n]{1,50}\*\]": "has YEDDA's inline marks, such as [@Oslo#LOC*], which are not read",
    r"\{\{[^{}:\n]{1,50}:[^{}\n]{1,200}\}\}": "has inline marks such as {{LOC:Oslo}}, a format that is not recognised",
    r"<(\w{1,50})( [^<>\n]{0,200})?>[^<>]{1,200}</\1>": "has XML tags in its text, which are not read",
    r"(?m)^([^\s/]+/[A-Za-z]{1,12}[ \t]+){2}": "has word/tag items, which are not read unless the tags are like O and "
    "B-PER",
    r"\Aversion https://git-lfs": "is a Git LFS pointer and not the data, which `git lfs pull` fetches",
}
WRITE_OURS = (
    'For any other format, write a line of JSON for each text, such as {"text": "Took aspirin.", "entities": '
    '[{"entity_group": "Drug", "start": 5, "end": 12}]}. docs/formats.md has a script for that, under "Another format".'
)
FORMATS_READ = (
    "The formats that are read are tables of tokens and tags (CoNLL, CoNLL-U, CSV, Excel), JSON or CSV records with "
    "entity offsets (ours, doccano, Label Studio, Prodigy, spaCy, GLiNER, CLUENER, CMeEE, W2NER), brat, PubTator, "
    f"WebAnno TSV 3, i2b2, the inline format of CADEC, spaCy DocBins and Hugging Face data sets. {WRITE_OURS}"
)


def describe_bytes(head: bytes) -> str | None:
    """What a binary file is, by its first bytes. It completes the sentence "FILE is"."""
    return next((name for pattern, name in _SIGNATURES.items() if re.match(pattern, head)), None)


def describe_markup(text: str) -> str | None:
    """What is in a text that no reader recognised. It completes a sentence that starts with the file's name."""
    return next((f"{name}. {FORMATS_READ}" for sign, name in _MARKUP.items() if re.search(sign, text[:20_000])), None)
