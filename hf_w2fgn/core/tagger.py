"""From texts to entities, around any network that maps arrays to arrays. It needs no torch and no transformers."""

import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import replace
from difflib import get_close_matches
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from .decoding_candidates import Candidates, Found, SplitText
from .decoding_options import (
    Decoding,
    Search,
    Threshold,
    overlay_threshold,
    read_share,
    read_switch,
    read_threshold,
)
from .documents import read_documents
from .entities import Entity, locate_entity
from .errors import InputError, check_count, check_text
from .processing_arrays import Preprocessor
from .scheme_attributes import with_attributes
from .scheme_grid import log_softmax
from .text_batches import CPU_BUDGET, Budget, Features, Row, plan_batches
from .text_streams import SizedResults, character_bar, is_single_input, read_ahead
from .text_windows import check_window, judging_window
from .text_words import join_words

LOOK_AHEAD_BATCHES = 32  # texts are read about this many batches ahead, so that windows of like length can share one

SPLITTING = ("is_split_into_words", "delimiter", "window_size", "stride")
SELECTING = ("threshold", "allow_overlaps", "allow_gaps", "ignore_labels", "max_entity_length", "relation_threshold")
# Entities are always whole, and there is one framework. `pipeline()` passes on `local_files_only`.
_UNUSED = ("aggregation_strategy", "framework", "local_files_only")
_WHOLE_ENTITIES = ("simple", "first", "average", "max")

# Of a grid it returns the `cells` that the search needs and their `logits`; of a CRF, `logits` and `transitions`.
Network = Callable[[Features, Search], Features]
Progress = Callable[[int], object]


class Call(NamedTuple):
    """A call's checked options."""

    splitting: dict[str, Any]  # keywords of `preprocess`
    decoding: Decoding


class Tagger:
    """Each of the three steps, `preprocess`, `forward` and `postprocess`, takes a list of texts."""

    def __init__(self, processor: Preprocessor, network: Network, batch_size: int | None = None) -> None:
        self.processor, self._network, self._batch_size = processor, network, batch_size

    def __call__(
        self, inputs: Any, *, batch_size: int | None = None, progress: bool | Progress = False, **options: Any
    ) -> Any:
        """A text gives its entities, a list a list of such lists, and any other iterable a lazy iterator of them.

        Args:
            batch_size: The windows in a batch. By default, as many as fill a budget that suits the device.
            progress: True shows a bar. A function is called with the number of characters that each step finishes.
            threshold: The least score, or a dict of them by type. This and the next two default to the checkpoint's.
            allow_overlaps: False keeps the better of two entities that share a word. True lets any type lie in any.
            allow_gaps: With False, give no discontinuous entity.
            ignore_labels: Entity types to drop.
            max_entity_length: Look for no entity of more words than this, gaps included. It makes a long grid cheaper.
            relation_threshold: The least score of a relation. It defaults to the checkpoint's.
            window_size, stride: The window and the overlap, in words. Given here, no window grows to hold a sentence.
            is_split_into_words, delimiter: Each input is a list of words, and offsets count in `delimiter.join(words)`.
        """
        batch_size, call = self._windows_a_batch(batch_size), self.read_options(options)
        single = is_single_input(inputs, call.splitting.get("is_split_into_words", False))
        results = _public(self.tag([inputs] if single else inputs, call, batch_size, progress))
        if single:
            (entities,) = results
            return entities
        if isinstance(inputs, list):
            return list(results)
        return SizedResults(results, len(inputs)) if isinstance(inputs, Sized) else results

    def tag(
        self, texts: Iterable[Any], call: Call, batch_size: int | None = None, progress: bool | Progress = False
    ) -> Generator[list[Entity], None, None]:
        """The three steps over a stream of texts."""
        known = isinstance(texts, list | tuple) and all(isinstance(text, str) for text in texts)
        with character_bar(sum(map(len, texts)) if known else None, show=progress is True) as bar:
            report = progress if callable(progress) else bar.update
            for chunk in read_ahead(_checked(texts, call), self.look_ahead(batch_size)):
                found = self.forward(self.preprocess(chunk, **call.splitting), call.decoding.search, batch_size, report)
                yield from self.postprocess(found, call.decoding)

    def read_options(self, *given: Mapping[str, Any]) -> Call:
        """Check and merge a call's options. Each mapping overrides those before it, and all the checkpoint's own."""
        processor, types = self.processor, self.processor.entity_types
        options: dict[str, Any] = {}
        threshold: Threshold = None
        for overrides in map(known_options, (self.default_options(), *given)):
            options |= overrides
            threshold = overlay_threshold(threshold, read_threshold(overrides.get("threshold"), types), types)
        read_switch("is_split_into_words", options.get("is_split_into_words", False))
        check_window(options.get("window_size", processor.window_size), options.get("stride", processor.window_overlap))
        longest = options.get("max_entity_length")
        decoding = processor.decoding(threshold, options.get("allow_overlaps"), options.get("allow_gaps"))._replace(
            ignore_labels=_read_ignored(options.get("ignore_labels", ()), types),
            max_entity_length=None if longest is None else check_count("max_entity_length", longest),
        )
        if "relation_threshold" in options:
            decoding = decoding._replace(
                relation_threshold=read_share(options["relation_threshold"], "relation_threshold")
            )
        return Call({name: options[name] for name in SPLITTING if name in options}, decoding)

    def default_options(self) -> dict[str, Any]:
        return {}

    @property
    def budget(self) -> Budget:
        return CPU_BUDGET

    def batch_pieces(self, batch_size: int | None = None) -> int:
        """About how many subword tokens a full batch has."""
        return max(self.budget.pieces, (self._windows_a_batch(batch_size) or 0) * self.processor.window_size)

    def look_ahead(self, batch_size: int | None = None) -> int:
        """How many characters are read before any is tagged."""
        return LOOK_AHEAD_BATCHES * self.batch_pieces(batch_size)

    def _windows_a_batch(self, batch_size: int | None) -> int | None:
        batch_size = self._batch_size if batch_size is None else batch_size
        return None if batch_size is None else check_count("batch_size", batch_size)

    def preprocess(
        self,
        input_: list[Any],
        is_split_into_words: bool = False,
        delimiter: str = " ",
        window_size: int | None = None,
        stride: int | None = None,
    ) -> list[SplitText]:
        inputs = [self.processor.split(item, delimiter if is_split_into_words else None) for item in input_]
        return self.processor.make_windows(inputs, size=window_size, overlap=stride)

    def forward(
        self,
        texts: Sequence[SplitText],
        search: Search,
        batch_size: int | None = None,
        progress: Progress | None = None,
    ) -> list[Candidates]:
        rows = [text.window_row(index) for text in texts for index in range(len(text.windows))]
        shares = [share for text in texts for share in text.window_shares()]
        progress = progress or (lambda characters: None)
        progress(sum(len(text.text) for text in texts) - sum(shares))  # blank texts have no window
        found: dict[int, Found] = {}
        for batch in self.run_windows(rows, search, batch_size):
            found |= batch
            progress(sum(shares[index] for index in batch))
        in_order = (found[index] for index in range(len(rows)))
        return [Candidates(text, list(islice(in_order, len(text.windows)))) for text in texts]

    def postprocess(self, model_outputs: Iterable[Candidates], decoding: Decoding) -> list[list[Entity]]:
        return [candidates.result(decoding) for candidates in model_outputs]

    def run_windows(self, rows: Sequence[Row], search: Search, batch_size: int | None) -> Iterator[dict[int, Found]]:
        """For each batch, the candidates of its windows by their indices."""
        for batch in self.plan(rows, batch_size):
            yield dict(zip(batch, self.run_batch([rows[i] for i in batch], [search] * len(batch)), strict=True))

    def plan(self, rows: Sequence[Row], batch_size: int | None = None) -> list[list[int]]:
        """The indices of the windows that share each batch."""
        return list(plan_batches(rows, self.processor.scheme, self.budget, self._windows_a_batch(batch_size)))

    def run_batch(self, rows: Sequence[Row], searches: Sequence[Search]) -> list[Found]:
        """The candidates of each window. The windows may come from calls with different options."""
        outputs = self._network(self.processor.arrays(rows), Search.widest(searches))
        return self.processor.read_outputs(outputs, list(map(len, rows)), searches)

    def score_cells(self, text: str, floor: float) -> dict[tuple[int, int], np.ndarray]:
        """By a grid's pair of words, each class's probability, where that of an entity's class reaches `floor`."""
        (split,), cells = self.preprocess([text], **self.read_options().splitting), dict[tuple[int, int], np.ndarray]()
        for index, window in enumerate(split.windows):
            outputs = self._network(self.processor.arrays([split.window_row(index)]), Search.of(gaps=True, floor=floor))
            places = map(tuple, (outputs["cells"][:, 1:] + window.start).tolist())
            for place, scores in zip(places, np.exp(log_softmax(outputs["logits"])), strict=True):
                cells[place] = np.maximum(scores, cells.get(place, 0.0))
        return cells

    def add_attributes(self, documents: Iterable[Mapping[str, Any]]) -> list[list[dict[str, Any]]]:
        """The given `entities` of each document's `text`, with the model's attributes in place of theirs."""
        if not self.processor.attributes:
            raise InputError("This model has no attributes. Train one with --attributes.")
        return list(_public(self._with_attributes(doc.text, doc.entities) for doc in read_documents(documents)))

    def _with_attributes(self, text: str, entities: Sequence[Entity]) -> Iterator[Entity]:
        (split,), attributes, logits = self.preprocess([text]), self.processor.attributes or {}, {}
        for entity in entities:
            located, _ = locate_entity(entity, split.words)
            index = judging_window(split.windows, split.sentences, located)
            if index not in logits:
                arrays = self.processor.arrays([split.window_row(index)])
                logits[index] = self._network(arrays, Search.of(gaps=False, max_length=1))["attribute_logits"][0]
            window = split.windows[index]
            inside = located._replace(words=tuple(word - window.start for word in located.words if word in window))
            kept = {name: value for name, value in entity.attributes.items() if name not in attributes}
            yield replace(entity, attributes=kept | dict(with_attributes(attributes, logits[index], inside).attributes))


def _public(results: Iterable[Iterable[Entity]]) -> Generator[list[dict[str, Any]], None, None]:
    return ([entity.to_dict() for entity in entities] for entities in results)


def known_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those that are given and have an effect."""
    if unknown := options.keys() - {*SPLITTING, *SELECTING, *_UNUSED}:
        raise InputError(
            f"The pipeline has no option {', '.join(sorted(unknown)):.200}. "
            f"It takes {', '.join(SPLITTING + SELECTING)} and batch_size."
        )
    if options.get("framework") not in (None, "pt"):
        raise InputError(f"framework must be pt, not {options['framework']!r:.80}.")
    if getattr(strategy := options.get("aggregation_strategy"), "value", strategy) not in (None, *_WHOLE_ENTITIES):
        raise InputError(
            f"aggregation_strategy={strategy!r:.80} is not supported: the model gives whole entities and no tags of "
            f"tokens. Leave it out, or give one of {', '.join(_WHOLE_ENTITIES)}, which all do the same."
        )
    return {name: value for name, value in options.items() if value is not None and name not in _UNUSED}


def _checked(texts: Iterable[Any], call: Call) -> Iterable[Any]:
    for number, item in enumerate(texts):
        try:
            join_words(item, "") if call.splitting.get("is_split_into_words") else check_text(item)
        except InputError as error:
            raise InputError(f"Row {number} of the input, counting from 0: {error}") from None
        yield item


def _read_ignored(labels: Any, types: Sequence[str]) -> frozenset[str]:
    """A near miss is a slip. Another name may come from a list that serves several models, and "O" is transformers'."""
    names = list(labels) if isinstance(labels, Iterable) and not isinstance(labels, str) else [labels]
    if not all(isinstance(name, str) for name in names):
        raise InputError(f"ignore_labels must be a list of entity types, not {labels!r:.80}.")
    lower = {name.lower(): name for name in types}
    for name in sorted(set(names) - {*types, "O"}):
        message = f"ignore_labels names {name!r:.80}, which is not one of the model's types: {', '.join(types)}."
        if close := get_close_matches(name.lower(), lower, 1):
            raise InputError(f"{message} Did you mean {lower[close[0]]!r}?")
        warnings.warn(message, stacklevel=2)
    return frozenset(names)
