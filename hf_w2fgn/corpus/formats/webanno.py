"""WebAnno TSV 3, as INCEpTION exports it: a document's annotations, from the layers and rows of `webanno_rows.py`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ...core.documents import Document
from ...core.errors import InputError
from ...core.text_words import Span
from ..counting import Mark, check_mark
from ..links import Link, link_entities
from ..opening.listing import File, relative_name
from ..opening.source import Source
from ..reading import Reading
from .webanno_rows import Layer, Unit, read_rows, split_values, take_id, unescaped

_TYPE_FEATURE = re.compile(r"value|(entity|ne|relation)?_?(label|type|tag|category|class)s?", re.IGNORECASE)
_LINGUISTIC = re.compile(r"(de\.tudarmstadt\.ukp|org)\.dkpro\.(?!.*\.ner\.)")  # parts of speech, lemmas and the like
_SUFFIX = re.compile(r"(\.txt)?(\.tsv)?(\.gz)?$", re.IGNORECASE)
_REFERENCE = re.compile(r"([0-9.-]+)(?:\[([0-9]+)(?:_([0-9]+))?\])?")


@dataclass
class _Annotation:
    layer: Layer
    number: str  # tells it from others on the same token; "0" if it has none
    line: int
    span: Span
    values: dict[str, str]  # by feature, with their escapes
    position: int | None = None  # among the entities, if it is one


def is_webanno(source: Source) -> bool:
    return source.text.lstrip()[:40].startswith("#FORMAT=WebAnno")


def webanno_id(file: File, root: Path, taken: dict[str, File]) -> str:
    """A project's export has a folder for each text, such as `a.txt`, with a file for each annotator."""
    path = relative_name(file, root)
    name = str(path.parent)[:-4] if path.parent.suffix == ".txt" else _SUFFIX.sub("", str(path))
    if (other := taken.setdefault(name, file)) is not file:
        raise InputError(
            f"{other} and {file} annotate the same document. Name the curated files, or one annotator's with a "
            "pattern such as 'annotation/*/anna.tsv'."
        )
    return name


def read_webanno(source: Source) -> list[Document]:
    with source.reading.skippable():
        text, layers, units = read_rows(source)
        entities, links = [], []
        if source.reading.gold:
            annotations, by_unit = _gather(source, layers, units)
            for line, mark in _marks(source, layers, annotations):
                with source.at(line):
                    entities.append(check_mark(text, mark))
            links = list(_links(source.reading, layers, units, annotations, by_unit))
        words = [unit.span for unit in units if "." not in unit.name and text[slice(*unit.span)].strip()]
        return [replace(source.document(text, link_entities(entities, links), {}, words), place=source.name)]
    return []


def _stacked(unit: Unit, layer: Layer) -> list[dict[str, str]]:
    """The values of each of a layer's annotations on a token."""
    cells = unit.cells[layer.columns]
    if all(cell == "_" for cell in cells):
        return []
    columns = [split_values(cell, "|") for cell in cells]
    return [
        {name: column[index] for name, column in zip(layer.features, columns, strict=True) if column[index:]}
        for index in range(max(map(len, columns)))
    ]


def _gather(
    source: Source, layers: Sequence[Layer], units: Sequence[Unit]
) -> tuple[list[_Annotation], dict[str, list[_Annotation]]]:
    """The span annotations, each once however many tokens it covers, and those on each token."""
    found: dict[object, _Annotation] = {}
    by_unit: dict[str, list[_Annotation]] = {}
    for layer in (layer for layer in layers if layer.kind == "SP"):
        targets = layer.slots().values()
        for unit in units:
            for index, given in enumerate(_stacked(unit, layer)):
                number = take_id(given.get(layer.features[0], ""))[1]
                values = {name: value if name in targets else take_id(value)[0] for name, value in given.items()}
                key = (layer.name, number) if number != "0" else (layer.name, unit.line, index)
                annotation = found.setdefault(key, _Annotation(layer, number, unit.line, unit.span, values))
                annotation.span = min(annotation.span[0], unit.span[0]), max(annotation.span[1], unit.span[1])
                by_unit.setdefault(unit.name, []).append(annotation)
    for layer in (layer for layer in layers if layer.kind == "CH"):
        chains = {take_id(value)[1] for unit in units for value in split_values(unit.cells[layer.columns][0], "|")}
        source.reading.ignore("coreference chains", len(chains - {"0"}))
    return list(found.values()), by_unit


def _type_feature(layer: Layer, named: Sequence[str] = ()) -> str | None:
    plain = layer.plain_features()
    chosen = (name for name in plain if name in named or f"{layer.short_name}.{name}" in named)
    return next(chosen, None) or next(filter(_TYPE_FEATURE.fullmatch, plain), None)


def _choose_layers(source: Source, layers: Sequence[Layer]) -> dict[str, str | None]:
    """Those that hold entities, each with the feature that holds their types."""
    named, spans = source.reading.label_columns(), [layer for layer in layers if layer.kind == "SP"]

    def is_wanted(layer: Layer) -> bool:
        qualified = [f"{layer.short_name}.{feature}" for feature in layer.features]
        names = {layer.name, layer.short_name, *layer.features, *qualified}
        return bool(names & {*named}) if named else not _LINGUISTIC.match(layer.name)

    chosen = {layer.name: _type_feature(layer, named) for layer in spans if is_wanted(layer)}
    origins = [f"{name.rpartition('.')[2]}{f'.{feature}' if feature else ''}" for name, feature in chosen.items()]
    source.chose(f"types from {', '.join(origins) or 'no layer'}")
    return chosen


def _marks(source: Source, layers: Sequence[Layer], annotations: Sequence[_Annotation]) -> Iterator[tuple[int, Mark]]:
    chosen, reading, count = _choose_layers(source, layers), source.reading, 0
    for annotation in annotations:
        layer = annotation.layer
        if layer.name not in chosen:
            reading.ignore(f"annotations of the layer {layer.short_name}, which --label_column can name,")
        elif annotation.span[0] == annotation.span[1]:
            reading.ignore("annotations that cover no text")
        else:
            given = {
                name: value for name in layer.plain_features() if (value := unescaped(annotation.values.get(name)))
            }
            label, code = given.pop(chosen[layer.name] or "", None), given.pop("identifier", None)
            attributes = {name: value == "true" or value for name, value in given.items() if value != "false"}
            if label is None and (chosen[layer.name] or any(value is not True for value in attributes.values())):
                fix = f"if a feature holds it, pass --label_column {layer.short_name}.FEATURE"
                reading.notes[f"annotations have no type, and get their layer's name; {fix}"] += 1
            annotation.position, count = count, count + 1
            details = {"attributes": attributes, "code": code}
            yield annotation.line, Mark(label or layer.short_name, [annotation.span], fields=details)


def _links(
    reading: Reading,
    layers: Sequence[Layer],
    units: Sequence[Unit],
    annotations: Sequence[_Annotation],
    by_unit: dict[str, list[_Annotation]],
) -> Iterator[Link]:
    def find(unit: str, number: str | None, layer: str) -> int | None:
        there = [annotation for annotation in by_unit.get(unit, ()) if annotation.number == (number or "0")]
        fitting = [annotation for annotation in there if annotation.layer.name == layer]
        if not fitting and not _LINGUISTIC.match(layer):  # a relation may lead from one layer to another
            fitting = [annotation for annotation in there if annotation.position is not None]
        return fitting[0].position if len(fitting) == 1 else None

    found: list[tuple[str, int | None, int | None]] = []
    for layer in (layer for layer in layers if layer.kind == "RL"):
        plain, base = layer.plain_features(), layer.features[-1]
        feature = _type_feature(layer) or (plain[0] if len(plain) == 1 else "")
        for unit, values in ((row, values) for row in units for values in _stacked(row, layer)):
            given = {name: value for name in plain if (value := unescaped(take_id(values.get(name, ""))[0]))}
            kind, end = given.pop(feature, layer.short_name), _REFERENCE.fullmatch(values.get(base, ""))
            reading.ignore("other features of relations", sum(value != "false" for value in given.values()))
            ends = [find(end[1], end[2], base[3:]), find(unit.name, end[3], base[3:])] if end else [None, None]
            found.append((kind, ends[0], ends[1]))
    for annotation in annotations:
        for roles, targets in annotation.layer.slots().items():
            pairs = zip(
                *(split_values(annotation.values.get(name, ""), ";") for name in (roles, targets)), strict=False
            )
            name, layer_name = roles.partition(":")[2].partition("_")[0], targets.partition(" ")[2]
            for role, target in pairs:
                if end := _REFERENCE.fullmatch(target):
                    found.append((unescaped(role) or name, annotation.position, find(end[1], end[2], layer_name)))
    for kind, first, second in found:
        if first is None or second is None:
            reading.ignore("relations that are not between two entities")
        else:
            yield Link(kind, first, second)
