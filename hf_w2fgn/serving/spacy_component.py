"""The spaCy component `w2fgn`. spaCy imports this module whenever it makes a pipeline, so it imports little."""

import shutil
import warnings
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spacy.language import Language
from spacy.tokens import Doc, Span, SpanGroup
from spacy.util import filter_spans, minibatch

from ..core.entities import Entity
from ..core.errors import InputError
from ..files import writing

if TYPE_CHECKING:
    from .model import Model

DEFAULTS = {
    "spans_key": "w2fgn",
    "overwrite_ents": False,
    **dict.fromkeys(["threshold", "allow_overlaps", "allow_gaps", "ignore_labels", "device"]),
}


@Language.factory("w2fgn", default_config=DEFAULTS, assigns=["doc.ents", "doc.spans", "token.ent_type"])
def make_component(
    nlp: Language,
    name: str,
    model: str,
    spans_key: str,
    overwrite_ents: bool,
    threshold: float | dict[str, float] | None,
    allow_overlaps: bool | None,
    allow_gaps: bool | None,
    ignore_labels: list[str] | None,
    device: str | None,
) -> "EntityComponent":
    for key, getter in (("w2fgn", _entity), ("w2fgn_fragments", _fragments)):
        Span.set_extension(key, getter=getter, force=True)
    decoding = {"threshold": threshold, "allow_overlaps": allow_overlaps, "allow_gaps": allow_gaps}
    options = decoding | {"ignore_labels": ignore_labels, "device": device}
    return EntityComponent(model, spans_key, overwrite_ents, options)


class EntityComponent:
    """The model loads at its first use, because `spacy.load` makes the component before it says where the copy is."""

    def __init__(self, source: str, spans_key: str, overwrite_ents: bool, options: dict[str, Any]) -> None:
        self.spans_key, self.overwrite_ents, self.options = spans_key, overwrite_ents, options
        self._source = str(Path(source).resolve()) if Path(source).is_dir() else source
        self._model: Model | None = None

    def load(self) -> "Model":
        """Not a property: spaCy looks at a new component's `model`, which would load it."""
        from .model import Model

        self._model = self._model or Model.load(self._source, **self.options)
        return self._model

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], *, batch_size: int = 1000) -> Iterator[Doc]:
        for batch in minibatch(docs, batch_size):
            model = self.load()
            found = model.tagger.tag([doc.text for doc in batch], model.read_options({}))
            yield from map(self.annotate, batch, found)

    def annotate(self, doc: Doc, entities: list[Entity]) -> Doc:
        """The group's `attrs` hold the entities, so that a DocBin keeps them. A span's id points to its own."""
        spans = [_tokens(doc, own.start, own.end, own.label, f"{self.spans_key}:{n}") for n, own in enumerate(entities)]
        misaligned = sum(any(doc.char_span(*span) is None for span in entity.spans) for entity in entities)
        if misaligned:
            warnings.warn(
                "Some entities start or end inside a spaCy token, so their spans cover the whole token. "
                f'doc.spans["{self.spans_key}"].attrs["misaligned"] counts them.',
                stacklevel=2,
            )
        public = [entity.to_dict() for entity in entities]
        attrs = {"scores": [entity.score for entity in entities], "entities": public, "misaligned": misaligned}
        doc.spans[self.spans_key] = SpanGroup(doc, name=self.spans_key, spans=spans, attrs=attrs)

        kept = [] if self.overwrite_ents else list(doc.ents)
        taken = {index for span in kept for index in range(span.start, span.end)}
        ranked = sorted(zip(entities, spans, strict=True), key=lambda pair: -(pair[0].score or 0))
        free = [s for entity, s in ranked if len(entity.spans) == 1 and taken.isdisjoint(range(s.start, s.end))]
        doc.set_ents([*kept, *filter_spans(free)])
        return doc

    def to_disk(self, path: str | Path, *, exclude: Collection[str] = ()) -> None:
        """Copy the model, so that the pipeline's folder can be moved."""
        from ..runtime.model_files import model_files, model_folder

        folder, target = model_folder(self.load().source), Path(path).resolve()
        assert folder is not None  # it has loaded
        if target == folder:
            return
        if target.is_relative_to(folder) or folder.is_relative_to(target):
            raise InputError(f"{path} overlaps the model's own folder. Save the pipeline somewhere else.")
        names = model_files(folder)
        with writing(target, folder=True) as draft:
            for name in names:
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(folder / name, draft / name)
        for stale in [own for own in target.rglob("*") if own.is_file() and own.relative_to(target) not in names]:
            stale.unlink()  # of a model that was saved here before, which could be loaded in place of this one

    def from_disk(self, path: str | Path, *, exclude: Collection[str] = ()) -> "EntityComponent":
        self._source, self._model = str(Path(path).resolve()), None
        return self


def _tokens(doc: Doc, start: int, end: int, label: str, name: str) -> Span:
    span = doc.char_span(start, end, label, alignment_mode="expand", span_id=name)
    assert span is not None  # an entity is never blank, so it touches a token
    return span


def _entity(span: Span) -> dict[str, Any] | None:
    key, _, number = span.id_.rpartition(":")
    entities = span.doc.spans[key].attrs.get("entities") if key in span.doc.spans else None
    return entities[int(number)] if entities and number.isdigit() else None


def _fragments(span: Span) -> list[Span]:
    if (entity := _entity(span)) is None:
        return [span]
    return [_tokens(span.doc, start, end, span.label_, span.id_) for start, end in entity["spans"]]
