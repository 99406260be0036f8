"""The spaCy component `w2fgn`. spaCy imports this module whenever it makes a pipeline, so it imports little."""

import json
import os
import shutil
import sys
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spacy.language import Language
from spacy.scorer import Scorer, get_ner_prf
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import filter_spans, minibatch

from ..core.documents import read_entities, read_key
from ..core.entities import Entity, unique_entities
from ..core.errors import InputError
from ..corpus.formats.spacy_records import group_records, set_extensions, span_record, store
from ..files import discard, writing

if TYPE_CHECKING:
    from .model import Model

IMPORTED_BY = os.getpid()  # another process that has this number here is a fork


@Language.factory("w2fgn", assigns=["doc.ents", "doc.spans", "token.ent_type"])
def make_component(
    nlp: Language,
    name: str,
    model: str,
    spans_key: str = "w2fgn",
    overwrite_ents: bool = False,
    threshold: float | dict[str, float] | None = None,
    allow_overlaps: bool | None = None,
    allow_gaps: bool | None = None,
    ignore_labels: list[str] | None = None,
    max_entity_length: int | None = None,
    relation_threshold: float | None = None,
    window_size: int | None = None,
    stride: int | None = None,
    device: str | None = None,
    terms: str | None = None,
    link: str | None = None,
    cues: bool | str | None = None,
    examples: str | None = None,
    encoder: str | None = None,
    term_type: str | None = None,
    term_encoding: str | None = None,
    term_columns: dict[str, str | int] | None = None,
    code_threshold: float | None = None,
    replace_codes: bool | None = None,
) -> "EntityComponent":
    """spaCy passes on only the options that this signature names."""
    options = {key: value for key, value in locals().items() if key not in ("nlp", "name")}
    set_extensions()
    return EntityComponent(**options)


class EntityComponent:
    """The model loads at its first use, because `spacy.load` makes the component before it says where the copy is."""

    def __init__(self, model: str, spans_key: str, overwrite_ents: bool, **options: Any) -> None:
        from ..runtime.loading import with_full_paths

        self.spans_key, self.overwrite_ents, self.options = spans_key, overwrite_ents, with_full_paths(options)
        self._source = str(Path(model).resolve()) if Path(model).is_dir() else model
        self._model: Model | None = None

    def load(self) -> "Model":
        """Not a property: spaCy looks at a new component's `model`, which would load it."""
        from .model import Model

        if os.getpid() != IMPORTED_BY and (torch := sys.modules.get("torch")):
            torch.set_num_threads(1)  # a fork has OpenMP's pool without its threads, and would wait for them for ever
        self._model = self._model or Model.load(self._source, **self.options)
        return self._model

    @property
    def labels(self) -> tuple[str, ...]:
        """It must not load the model, because `spacy.load` reads it before it calls `from_disk`."""
        types = (
            self._model.types if self._model else dict.fromkeys(_stored_types(self._source) + _list_types(self.options))
        )
        return tuple(name for name in types if name not in (self.options["ignore_labels"] or ()))

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], *, batch_size: int = 1000) -> Iterator[Doc]:
        for batch in minibatch(docs, batch_size):
            model = self.load()
            found = model.chain.tag([doc.text for doc in batch], model.chain.call)
            yield from map(self.annotate, batch, found)

    def annotate(self, doc: Doc, entities: Sequence[Entity]) -> Doc:
        """Entities that another of our components put in the same span group stay there."""
        kept = [] if self.overwrite_ents else [(span, span_record(span)) for span in doc.ents]
        earlier = [] if self.overwrite_ents else read_entities(group_records(doc, self.spans_key), doc.text)
        together = unique_entities([*earlier, *entities])
        group = store(doc, self.spans_key, together)
        if group.attrs["misaligned"]:
            warnings.warn(
                "Some entities start or end inside a spaCy token, so their spans cover the whole token. "
                f'doc.spans["{self.spans_key}"].attrs["misaligned"] counts them.',
                stacklevel=2,
            )
        spans = {entity.key: span for entity, span in zip(together, group, strict=True)}
        for span, record in kept:
            if record and span.id_.startswith(f"{self.spans_key}:"):  # the group has been numbered anew
                span.id = spans.get(read_key(record), span).id

        taken = {index for span, _ in kept for index in range(span.start, span.end)}
        ranked = [
            spans[entity.key] for entity in sorted(entities, key=lambda e: -(e.score or 0)) if len(entity.spans) == 1
        ]
        free = [span for span in ranked if taken.isdisjoint(range(span.start, span.end))]
        doc.set_ents([*(span for span, _ in kept), *filter_spans(free)])
        return doc

    def score(self, examples: Iterable[Example], **_: Any) -> dict[str, Any]:
        """The scores of spaCy's own `ner` and `spancat`."""
        examples, key = list(examples), self.spans_key
        return get_ner_prf(examples) | Scorer.score_spans(
            examples,
            f"spans_{key}",
            getter=lambda doc, _: doc.spans.get(key, ()),
            has_annotation=lambda doc: key in doc.spans,
            allow_overlap=True,
        )

    def to_disk(self, path: str | Path, *, exclude: Collection[str] = ()) -> None:
        """Copy the model, so that the pipeline's folder can be moved. Term lists stay, since they may be licensed."""
        from ..runtime.model_files import model_digest, model_files, model_folder

        folder, target = model_folder(self.load().source), Path(path).resolve()
        assert folder is not None  # it has loaded
        if target == folder:
            return
        if target.is_relative_to(folder) or folder.is_relative_to(target):
            raise InputError(f"{path} overlaps the model's own folder. Save the pipeline somewhere else.")
        if model_digest(str(folder)) != self.load().digest:
            raise InputError(f"The model in {folder} has changed since it was loaded. Make the pipeline again.")
        names = model_files(folder)
        with writing(target, folder=True) as draft:
            for name in names:
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(folder / name, draft / name)
            discard(draft, [old.relative_to(target) for old in target.rglob("*") if old.is_file()])  # of another model

    def from_disk(self, path: str | Path, *, exclude: Collection[str] = ()) -> "EntityComponent":
        self._source, self._model = str(Path(path).resolve()), None
        return self


def _stored_types(source: str) -> list[str]:
    """Read without loading the model. There are none while it is not on this machine."""
    from ..runtime.exported import find_export, read_settings
    from ..runtime.model_files import model_folder

    with suppress(OSError, ValueError, LookupError):  # loading says what is wrong
        if export := find_export(source):
            return read_settings(export)["processor"]["entity_types"]
        if folder := model_folder(source):
            return json.loads((folder / "processor_config.json").read_bytes())["entity_types"]
    return []


def _list_types(options: dict[str, Any]) -> list[str]:
    from ..terms.reading import read_terms

    with suppress(OSError, InputError):  # loading says what is wrong
        if options["terms"]:
            reading = {name: options[f"term_{name}"] for name in ("type", "encoding", "columns")}
            rows = read_terms(options["terms"], **reading)
            return sorted({name for name in rows.types if name})
    return []
