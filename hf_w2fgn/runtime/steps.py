"""The steps of the chain that need no model: a term list's matches, new names for types, and codes."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import tee
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from ..core.documents import CUED, Document
from ..core.entities import Entity
from ..core.errors import InputError
from ..core.tagger import Progress
from ..corpus.renaming import TypeChanges
from ..cues.applying import choose_cues
from ..terms.linking.tally import Tally
from ..terms.reading import TermList
from ..view.rows.entity_table import Heads
from .model_files import model_digest
from .term_lists import Terms, load_terms, read_coded

if TYPE_CHECKING:
    from ..terms.linking.linker import Linker

File = str | os.PathLike[str]
Find = Callable[..., Iterable[Sequence[Entity]]]  # from texts, and the keyword `progress`, to the entities of each


class Steps:
    """The matches of `terms` join a model's entities, `cues` give them attributes, and `link` codes.

    No list is ever saved. `digests` has, by flag, all that decides their results. `changes` apply before linking, and
    to the examples.
    """

    def __init__(
        self,
        terms: File | Terms | None = None,
        link: File | Terms | None = None,
        term_type: str | None = None,
        term_encoding: str | None = None,
        term_columns: Any = None,
        *,
        cues: File | bool | None = None,
        changes: TypeChanges | None = None,
        input_has_codes: bool = False,
        **linking: Any,
    ) -> None:
        if term_type is not None and terms is None and link is None:
            raise InputError("--term_type needs --terms. To keep only some of a model's types, use --types.")
        if term_encoding is not None and terms is None and link is None:
            raise InputError("--term_encoding needs --terms or --link. For the texts, use --encoding.")
        if term_columns is not None and terms is None and link is None:
            raise InputError("--term_columns needs --terms or --link. For the texts, use --text_column.")
        given = [name for name, value in linking.items() if value is not None and value is not False]
        if link is None and given:
            raise InputError(f"--{given[0]} needs --link, which names a term list with codes.")
        if "replace_codes" in given and terms is None and not input_has_codes:
            raise InputError("--replace_codes needs --terms, since a model's own entities have no codes to replace.")
        reading = {"type": term_type, "encoding": term_encoding, "columns": term_columns}
        self.changes, self.matcher = changes, None if terms is None else _open(terms, **reading).matcher
        self.types = self.matcher.types if self.matcher else []
        self.digests: dict[str, Any] = {"--terms": self.matcher and self.matcher.terms.digest(), "--link": None}
        self.cues = choose_cues(cues, by_default=link is not None)  # a code asserts a fact
        self.digests |= {"--cues": self.cues.digest} if self.cues else {}
        self.linker: Linker | None = None
        if link is None:
            return
        listed = self.matcher and self.matcher.terms
        reading |= {"type": None, "columns": None} if listed else {}
        codes = listed if listed and link == terms else _open(link, **reading).rows
        if listed and listed.has_rows_of(codes):  # the linker then knows all that a match does, and the examples too
            codes, linking["replace_codes"] = listed, True
        self._open_linker(codes, **linking)

    def _open_linker(
        self,
        codes: TermList,
        examples: Any = None,
        validation: Any = None,
        encoder: File | None = None,
        code_threshold: float | None = None,
        replace_codes: bool | None = None,
    ) -> None:
        from ..terms.linking.linker import Linker  # scikit-learn takes a second to import

        renamed = self.changes and self.changes.renamed
        examples, validation = read_coded(examples, renamed), read_coded(validation, renamed)
        options: dict[str, Any] = {"threshold": code_threshold, "replace_codes": bool(replace_codes)}
        self.linker = Linker(codes, examples=examples, validation=validation, encoder=encoder, **options)
        mentions = [(doc.text, [(entity.key, entity.code) for entity in doc.entities]) for doc in examples or ()]
        self.digests |= {
            "--link": codes.digest(),
            "--examples": hashlib.sha256(json.dumps(mentions).encode()).hexdigest() if mentions else None,
            "--encoder": encoder and model_digest(os.fspath(encoder)),
            "--code_threshold": self.linker.threshold,
            "--replace_codes": self.linker.replace_codes,
        }

    def heads(self, model: Heads | None = None) -> Heads:
        """All that the model and the cues can find."""
        attributes = (CUED if self.cues else {}) | dict((model and model.attributes) or {})
        return SimpleNamespace(attributes=attributes, relations=model and model.relations)

    def annotate(
        self, find: Find, documents: Iterable[Document], progress: Progress, judged: tuple[str, ...] = ()
    ) -> Iterator[Document]:
        """A command's whole run. What `find` gives takes the place of each document's entities.

        `judged` are the attributes that it decides.
        """
        if judged:
            documents = (replace(document, judged_attributes=judged) for document in documents)
        ahead, behind = tee(documents)
        pairs = zip(find((document.text for document in ahead), progress=progress), behind, strict=True)
        apply = self.changes.apply if self.changes else Document.with_entities
        return self.finish_and_report(apply(document, entities) for entities, document in pairs)

    def finish(self, documents: Iterable[Document], tally: Tally | None = None) -> Iterator[Document]:
        """All that follows once the entities are found."""
        documents = self.cues.apply(documents) if self.cues else documents
        return iter(documents) if self.linker is None else self.linker.link(documents, tally)

    def finish_and_report(self, documents: Iterable[Document]) -> Iterator[Document]:
        """After the last document, log the counts and the commonest mentions that got no code."""
        yield from self.finish(documents, tally := Tally())
        if self.linker is not None:
            tally.log()


def _open(given: File | Terms, **reading: Any) -> Terms:
    if isinstance(given, str | os.PathLike):
        return load_terms(given, **reading)
    if not isinstance(given, Terms):
        raise InputError(f"A term list must be a file's path or what load_terms gives, not {type(given).__name__}.")
    for name in ("type", "columns"):
        if reading[name] is not None:
            raise InputError(f"term_{name} cannot change a list that is loaded. Give it to load_terms, as {name}.")
    return given
