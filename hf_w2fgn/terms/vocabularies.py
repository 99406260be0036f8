"""Vocabularies as their publishers distribute them. Each is known by its file's name or by its first line."""

import re
from collections.abc import Callable, Mapping
from operator import methodcaller
from typing import NamedTuple

Row = Mapping[str, str]  # by the header's names in lower case or, without a header, by position from 1


class Vocabulary(NamedTuple):
    title: str
    columns: Mapping[str, str]
    file_name: str | None = None
    first_line: str | None = None
    cells: Callable[[str], list[str]] | None = None  # of a line, in a file that quotes nothing. None for any table
    has_header: bool = False
    is_retired: Callable[[Row], bool] = lambda _: False
    is_name: Callable[[Row], bool] = lambda _: False  # whether its term is its code's preferred name
    is_standard: Callable[[Row], bool] = lambda _: True  # another row gives way to a standard one with its term


def _split(separator: str) -> Callable[[str], list[str]]:
    return methodcaller("split", separator)


def _fixed(*starts: int) -> Callable[[str], list[str]]:
    return lambda line: [line[start:end] for start, end in zip(starts, (*starts[1:], None), strict=True)]


SNOMED = Vocabulary(
    "SNOMED CT",
    {"term": "term", "code": "conceptid"},
    first_line=r"id\teffectiveTime\tactive\tmoduleId\tconceptId\tlanguageCode\ttypeId\tterm\t",
    cells=_split("\t"),
    has_header=True,
    is_retired=lambda row: row["active"] == "0",
    is_name=lambda row: row["typeid"] == "900000000000003001",  # the fully specified name
)
_OMOP = Vocabulary(
    "OMOP",
    {"term": "concept_name", "type": "domain_id", "code": "concept_id"},
    first_line=r'"?concept_id"?,"?concept_name"?,"?domain_id',
    has_header=True,
    is_retired=lambda row: row.get("invalid_reason") in ("D", "U"),
    is_standard=lambda row: row.get("standard_concept") == "S",
)
VOCABULARIES = (
    Vocabulary(
        "UMLS",
        {"term": "15", "code": "1"},
        first_line=r"C\d{7}\|[A-Z]{3}\|[A-Z]\|L\d+\|",  # MRCONSO.RRF
        cells=_split("|"),
        is_retired=lambda row: row["17"] in ("O", "E", "Y"),  # SUPPRESS
        is_name=lambda row: (row["2"], row["3"], row["5"], row["7"]) == ("ENG", "P", "PF", "Y"),
    ),
    Vocabulary(
        "MedDRA",
        {"term": "2", "code": "3"},  # a lowest level term, and the code of its preferred term
        file_name=r"llt\.asc",
        cells=_split("$"),
        is_retired=lambda row: row["10"] == "N",  # llt_currency
        is_name=lambda row: row["1"] == row["3"],
    ),
    Vocabulary("MedDRA", {"term": "2", "code": "1"}, file_name=r"pt\.asc", cells=_split("$")),
    SNOMED,
    _OMOP,
    _OMOP._replace(first_line=r"concept_id\tconcept_name\tdomain_id\t", cells=_split("\t")),  # as Athena gives it
    Vocabulary("ICD-10-CM", {"term": "2", "code": "1"}, r"icd10cm.codes(?!.*addenda).*\.txt", cells=_fixed(0, 8)),
    Vocabulary(
        "ICD-10-CM",
        {"term": "5", "code": "2"},  # the long description
        file_name=r"icd10cm.order(?!.*addenda).*\.txt",
        cells=_fixed(0, 6, 14, 16, 77),
    ),
    Vocabulary(
        "spaCy patterns",
        {"term": "pattern", "type": "label", "code": "id"},
        first_line=r'\{(?=.*"label"\s*:)(?=.*"pattern"\s*:)',
        has_header=True,
    ),
)


def recognise(file_name: str, first_line: str) -> Vocabulary | None:
    for vocabulary in VOCABULARIES:
        for pattern, text in ((vocabulary.file_name, file_name), (vocabulary.first_line, first_line)):
            if pattern and re.match(pattern, text, re.IGNORECASE):
                return vocabulary
    return None
