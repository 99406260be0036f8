"""The one chain that every interface runs: texts -> find (a model, a term list) -> cues -> link -> documents."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import tee
from typing import Any

import numpy as np

from ..core.documents import Document
from ..core.entities import Entity
from ..core.processing_call import Call, known_options, read_call
from ..core.tagger import Progress, Tagger
from ..core.text_streams import tag_inputs, text_of
from ..terms.adding import merge
from .steps import Steps

logger = logging.getLogger(__name__)

Results = Iterable[Sequence[Entity]]

# What a chain has of its pipeline. Its other methods would tag without the steps.
_OF_THE_PIPELINE = ("model", "processor", "device", "add_attributes", "save_pretrained", "push_to_hub")


class Chain:
    """A pipeline with its steps, called as the pipeline is. `defaults` are options of a call.

    `types` are the model's, and then those that only the term list has.
    """

    def __init__(self, tagger: Tagger, steps: Steps | None = None, **defaults: Any) -> None:
        self.tagger, self.steps, self.defaults = tagger, steps or Steps(), known_options(defaults)
        known = list(tagger.processor.entity_types)
        if added := [name for name in self.steps.types if name not in known]:
            logger.info("The term list adds the types %s to the model's %s.", added, known)
        self.types, self.judged = known + added, tuple(tagger.processor.attributes or ())
        self.heads = self.steps.heads(tagger.processor)
        if self.steps.changes:
            owner = "The model with its term list" if self.steps.matcher else "The model"
            self.defaults["ignore_labels"] = self.steps.changes.check(self.types, owner)
        self.call = self.read_options()

    def __getattr__(self, name: str) -> Any:
        if name not in _OF_THE_PIPELINE:
            raise AttributeError(f"A pipeline with term lists has no attribute {name!r}.")
        return getattr(self.tagger, name)

    def __call__(
        self, inputs: Any, *, batch_size: int | None = None, progress: bool | Progress = False, **options: Any
    ) -> Any:
        call = self.read_options(options)
        tag = partial(self.tag, call=call, batch_size=batch_size, progress=progress)
        return tag_inputs(tag, inputs, call.windowing.delimiter)

    def read_options(self, *given: Mapping[str, Any]) -> Call:
        return read_call(self.processor, self.tagger.defaults, self.defaults, *given, other_types=self.steps.types)

    def tag(self, inputs: Iterable[Any], call: Call, **running: Any) -> Iterator[Sequence[Entity]]:
        """The whole chain. `running` are the keywords of `find`."""
        ahead, behind = _twice(inputs)
        pairs = zip(self.find(ahead, call, **running), behind, strict=True)
        documents = (
            Document(text_of(given, call.windowing.delimiter), entities, judged_attributes=self.judged)
            for entities, given in pairs
        )
        return (document.entities for document in self.steps.finish(documents))

    def find(
        self,
        inputs: Iterable[Any],
        call: Call | None = None,
        *,
        batch_size: int | None = None,
        progress: bool | Progress = False,
        found: Results | None = None,
    ) -> Results:
        """The model's entities and the list's matches. A caller that runs the model itself gives what it `found`.

        An ignored entity goes last of all, since it may hold back another.
        """
        call, (ahead, behind) = call or self.call, _twice(inputs)
        if found is None:
            found = self.tagger.tag(ahead, call._replace(ignored=frozenset()), batch_size, progress)
        return (call.kept(self._with_matches(*pair, call)) for pair in zip(found, behind, strict=True))

    def _with_matches(self, found: Sequence[Entity], given: Any, call: Call) -> Sequence[Entity]:
        """A match that the model missed gets its attributes too, or a denied symptom would count as present."""
        if self.steps.matcher is None:
            return found
        text = text_of(given, call.windowing.delimiter)
        kept, added = merge(found, self.steps.matcher.find(text), allow_overlaps=call.decoding.allow_overlaps)
        if (wanted := call.kept(added)) and self.tagger.processor.attributes:
            added = list(self.tagger.judge_attributes(given, wanted, call.windowing))
        return Document(text).with_entities(kept + added).entities

    def score_cells(self, text: str, floor: float) -> dict[tuple[int, int], np.ndarray]:
        return self.tagger.score_cells(text, floor, self.call.windowing)


def _twice(inputs: Iterable[Any]) -> tuple[Iterable[Any], ...]:
    """A list stays one, so that a progress bar knows its length."""
    return (inputs, inputs) if isinstance(inputs, list | tuple) else tee(inputs)
