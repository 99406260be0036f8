"""From texts to entities, around any network that maps arrays to arrays. It needs no torch and no transformers."""

import warnings
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence, Sized
from difflib import get_close_matches
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from .attributes import with_attributes
from .batches import CPU_BUDGET, Budget, Features, Row, plan_batches
from .documents import Document
from .entities import Entity, WordEntity, locate_entity, read_rows
from .errors import InputError, check_count, check_text
from .options import Decoding, Search, read_switch, widest_search
from .preprocessing import Preprocessor
from .streams import SizedResults, character_bar, is_single_input, read_ahead
from .windows import check_window, windows_touching
from .words import join_words

LOOK_AHEAD_BATCHES = 32  # texts are read about this many batches ahead, so that windows of like length can share one

SPLITTING = ("is_split_into_words", "delimiter", "window_size", "stride")
SELECTING = (*Decoding._fields, "ignore_labels", "max_entity_length")
# Entities are always whole, and there is one framework. `pipeline()` passes on `local_files_only`.
_UNUSED = ("aggregation_strategy", "framework", "local_files_only")

# Of a grid it returns the `cells` that the search needs and their `logits`; of a CRF, `logits` and `transitions`.
Network = Callable[[Features, Search], Features]
Windows = list[list[list[WordEntity]]]  # the entities of each window of each document
Progress = Callable[[int], object]


class Call(NamedTuple):
    """A call's checked options: those of `preprocess`, of `run_batch` and of `postprocess`."""

    splitting: dict[str, Any]
    search: Search
    selecting: dict[str, Any]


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
            allow_overlaps: With False, keep the better of two entities that share a word.
            allow_gaps: With False, find no discontinuous entity, and read a grid from its THW cells alone.
            ignore_labels: Entity types to drop.
            max_entity_length: Look for no entity of more words than this, gaps included. It makes a long grid cheaper.
            window_size, stride: The window and the overlap, in words, in place of the checkpoint's.
            is_split_into_words, delimiter: Each input is a list of words, and offsets count in `delimiter.join(words)`.
        """
        batch_size = self._batch_size if batch_size is None else batch_size
        batch_size = None if batch_size is None else check_count("batch_size", batch_size)
        call = self.read_options(**options)
        if is_single_input(inputs, call.splitting.get("is_split_into_words", False)):
            (entities,) = self._tag([inputs], call, batch_size, progress)
            return entities
        results = self._tag(inputs, call, batch_size, progress)
        if isinstance(inputs, list):
            return list(results)
        return SizedResults(results, len(inputs)) if isinstance(inputs, Sized) else results

    def _tag(
        self, texts: Iterable[Any], call: Call, batch_size: int | None, progress: bool | Progress
    ) -> Generator[list[Entity], None, None]:
        known = isinstance(texts, list | tuple) and all(isinstance(text, str) for text in texts)
        with character_bar(sum(map(len, texts)) if known else None, show=progress is True) as bar:
            report = progress if callable(progress) else bar.update
            for chunk in read_ahead(_checked(texts, call), self.look_ahead(batch_size)):
                found = self.forward(self.preprocess(chunk, **call.splitting), batch_size, report, search=call.search)
                yield from self.postprocess(found, **call.selecting)

    def read_options(self, **given: Any) -> Call:
        """Check a call's options, and fill in the defaults."""
        options, processor = self.default_options() | known_options(given), self.processor
        splitting = {name: options[name] for name in SPLITTING if name in options}
        read_switch("is_split_into_words", options.get("is_split_into_words", False))
        check_window(options.get("window_size", processor.window_size), options.get("stride", processor.window_overlap))
        decoding = processor.decoding(*map(options.get, Decoding._fields))
        longest = (
            check_count("max_entity_length", options["max_entity_length"]) if "max_entity_length" in options else None
        )
        ignored = _read_ignored(options.get("ignore_labels", ()), processor.entity_types)
        return Call(splitting, processor.search(decoding, longest), decoding._asdict() | {"ignore_labels": ignored})

    def default_options(self) -> dict[str, Any]:
        return {}

    @property
    def budget(self) -> Budget:
        return CPU_BUDGET

    def look_ahead(self, batch_size: int | None = None) -> int:
        """How many characters are read before any is tagged."""
        return LOOK_AHEAD_BATCHES * max(self.budget.pieces, (batch_size or 0) * self.processor.window_size)

    def preprocess(
        self,
        input_: list[Any],
        is_split_into_words: bool = False,
        delimiter: str = " ",
        window_size: int | None = None,
        stride: int | None = None,
    ) -> list[Document]:
        inputs = [self.processor.split(item, delimiter if is_split_into_words else None) for item in input_]
        return self.processor.make_documents(inputs, size=window_size, overlap=stride)

    def forward(
        self,
        documents: list[Document],
        batch_size: int | None = None,
        progress: Progress | None = None,
        allow_gaps: bool = True,
        search: Search | None = None,
    ) -> tuple[list[Document], Windows]:
        search = search or self.processor.search(Decoding(allow_gaps=allow_gaps))
        rows = [document.window_row(index) for document in documents for index in range(len(document.windows))]
        shares = [share for document in documents for share in document.window_shares()]
        batches = self.plan(rows, batch_size)
        progress = progress or (lambda characters: None)
        progress(sum(len(document.text) for document in documents) - sum(shares))  # blank texts have no window
        found: dict[int, list[WordEntity]] = {}
        for batch in batches:
            found.update(zip(batch, self.run_batch([rows[i] for i in batch], [search] * len(batch)), strict=True))
            progress(sum(shares[index] for index in batch))
        in_order = (found[index] for index in range(len(rows)))
        return documents, [list(islice(in_order, len(document.windows))) for document in documents]

    def plan(self, rows: Sequence[Row], batch_size: int | None = None) -> list[list[int]]:
        """The indices of the windows that share each batch."""
        return list(plan_batches(rows, self.processor.scheme, self.budget, batch_size))

    def run_batch(self, rows: Sequence[Row], searches: Sequence[Search]) -> list[list[WordEntity]]:
        """The entities of each window. The windows may come from calls with different options."""
        outputs = self._network(self.processor.arrays(rows), widest_search(searches))
        return self.processor.read_outputs(outputs, list(map(len, rows)), searches)

    def add_attributes(self, documents: Iterable[Mapping[str, Any]]) -> list[list[Entity]]:
        """The given `entities` of each document's `text`, with the model's attributes in place of theirs."""
        if not (attributes := self.processor.attributes):
            raise InputError("This model has no attributes. Train one with --attributes.")
        results = []
        for text, entities in read_rows(documents):
            (document,) = self.preprocess([text])
            located = [locate_entity(entity, document.words)[0] for entity in entities or []]
            # Each is read in the window that holds most of it, and in which it lies nearest the middle.
            chosen = [max(windows_touching(document.windows, own), key=partial(_fit, document, own)) for own in located]
            logits = {}
            for index in set(chosen):
                arrays = self.processor.arrays([document.window_row(index)])
                logits[index] = self._network(arrays, Search(gaps=False, max_length=1))["attribute_logits"][0]
            own_results = []
            for entity, own, index in zip(entities or [], located, chosen, strict=True):
                window = document.windows[index]
                inside = own._replace(words=tuple(word - window.start for word in own.words if word in window))
                found = dict(with_attributes(attributes, logits[index], inside).attributes)
                kept = {name: value for name, value in entity.pop("attributes", {}).items() if name not in attributes}
                own_results.append(entity | ({"attributes": kept | found} if kept or found else {}))
            results.append(own_results)
        return results

    def postprocess(self, model_outputs: tuple[list[Document], Windows], **selection: Any) -> list[list[Entity]]:
        calibrated = self.processor.calibration is not None
        return [
            document.entities(found, calibrated=calibrated, **selection)
            for document, found in zip(*model_outputs, strict=True)
        ]


def known_options(options: dict[str, Any]) -> dict[str, Any]:
    """Those that are given and have an effect."""
    if unknown := options.keys() - {*SPLITTING, *SELECTING, *_UNUSED}:
        raise InputError(
            f"The pipeline has no option {', '.join(sorted(unknown)):.200}. "
            f"It takes {', '.join(SPLITTING + SELECTING)} and batch_size."
        )
    if options.get("framework") not in (None, "pt"):
        raise InputError(f"framework must be pt, not {options['framework']!r:.80}.")
    return {name: value for name, value in options.items() if value is not None and name not in _UNUSED}


def _fit(document: Document, entity: WordEntity, index: int) -> tuple[int, int]:
    window = document.windows[index]
    off_centre = abs(window.start + window.stop - 1 - entity.words[0] - entity.words[-1])
    return sum(word in window for word in entity.words), -off_centre


def _checked(texts: Iterable[Any], call: Call) -> Iterable[Any]:
    for number, item in enumerate(texts):
        try:
            join_words(item, "") if call.splitting.get("is_split_into_words") else check_text(item)
        except InputError as error:
            raise InputError(f"Row {number} of the input, counting from 0: {error}") from None
        yield item


def _read_ignored(labels: Any, types: Sequence[str]) -> set[str]:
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
    return set(names)
