"""The term lists that go with a model in a run or a server. They are never saved with it."""

import hashlib
import json
import os
from typing import TYPE_CHECKING, Any

from ..core.errors import InputError
from ..terms.loading import read_coded
from ..terms.matching import Matcher
from ..terms.reading import TermList, read_terms
from .model_files import model_digest

if TYPE_CHECKING:
    from ..terms.linking import Linker

LIST_OPTIONS = ("terms", "link", "term_type", "term_encoding", "examples", "encoder", "code_threshold", "replace_codes")

File = str | os.PathLike[str] | None


class TermLists:
    """The matches of `terms` are added to the model's entities, and the codes of `link` are given to them all.

    `digests` has, by flag, all that decides their results.
    """

    def __init__(
        self,
        terms: File = None,
        link: File = None,
        term_type: str | None = None,
        term_encoding: str | None = None,
        rename_types: Any = None,
        **linking: Any,
    ) -> None:
        if term_type is not None and terms is None and link is None:
            raise InputError("--term_type needs --terms. To keep only some of a model's types, use --types.")
        if link is None and (
            stray := [name for name, value in linking.items() if value is not None and value is not False]
        ):
            raise InputError(f"--{stray[0]} needs --link, which names a term list with codes.")
        self.matcher = None if terms is None else Matcher(read_terms(terms, term_type, encoding=term_encoding))
        self.digests: dict[str, Any] = {"--terms": self.matcher and self.matcher.terms.digest(), "--link": None}
        self.linker: Linker | None = None
        if link is None:
            return
        if self.matcher and link == terms:  # the linker knows all that a match does, and the examples too
            codes, linking["replace_codes"] = self.matcher.terms, True
        else:
            codes = read_terms(link, None if self.matcher else term_type, encoding=term_encoding)
        self._open_linker(codes, rename_types, **linking)

    def _open_linker(
        self,
        codes: TermList,
        rename_types: Any,
        examples: Any = None,
        encoder: File = None,
        code_threshold: float | None = None,
        replace_codes: bool | None = None,
    ) -> None:
        from ..terms.linking import Linker  # scikit-learn takes a second to import

        coded = None if examples is None else read_coded(examples, rename_types)
        options: dict[str, Any] = {"threshold": code_threshold, "replace_codes": bool(replace_codes)}
        self.linker = Linker(codes, examples=coded, encoder=encoder, **options)
        mentions = [(document.text, [(e.key, e.code) for e in document.entities]) for document in coded or ()]
        self.digests |= {
            "--link": codes.digest(),
            "--examples": hashlib.sha256(json.dumps(mentions).encode()).hexdigest() if mentions else None,
            "--encoder": encoder and model_digest(os.fspath(encoder)),
            "--code_threshold": self.linker.threshold,
            "--replace_codes": self.linker.replace_codes,
        }
