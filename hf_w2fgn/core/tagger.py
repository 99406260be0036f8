"""From texts to entities, around any network that maps arrays to arrays. It needs no torch and no transformers."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, starmap
from typing import Any

import numpy as np

from .decoding_candidates import Candidates, Found, SplitText
from .decoding_options import Decoding, Search
from .documents import read_documents
from .entities import Entity, locate_entity
from .errors import InputError, are_strings, check_count
from .processing_arrays import Preprocessor
from .processing_call import Call, read_call
from .scheme_attributes import with_attributes
from .scheme_grid import log_softmax, longest_chain
from .text_batches import CPU_BUDGET, Budget, Features, Row, plan_batches
from .text_streams import character_bar, checked_inputs, read_ahead, tag_inputs
from .text_windows import Windowing, judging_window

LOOK_AHEAD_BATCHES = 32  # texts are read about this many batches ahead, so that windows of like length can share one

# Of a grid it returns the `cells` that the search needs and their `logits`; of a CRF, `logits` and `transitions`.
Network = Callable[[Features, Search], Features]
Fetch = Callable[[], Features]  # it waits for the outputs of a network that was started
Progress = Callable[[int], object]


class Tagger:
    """Each of the three steps, `preprocess`, `forward` and `postprocess`, takes a list of texts."""

    defaults: Mapping[str, Any] = {}  # the options that a call starts from

    def __init__(self, processor: Preprocessor, network: Network, batch_size: int | None = None) -> None:
        self.processor, self._network, self.batch_size = processor, network, batch_size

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
            ignore_labels: Entity types to remove from the result.
            max_entity_length: Look for no entity of more words than this, gaps included. It makes a long grid cheaper.
            relation_threshold: The least score of a relation. It defaults to the checkpoint's.
            window_size, stride: The window and the overlap, in words. Given here, no window grows to hold a sentence.
            is_split_into_words, delimiter: Each input is a list of words, and offsets count in `delimiter.join(words)`.
        """
        batch_size, call = self._windows_a_batch(batch_size), self.read_options(options)
        tag = partial(self.tag, call=call, batch_size=batch_size, progress=progress)
        return tag_inputs(tag, inputs, call.windowing.delimiter)

    def tag(
        self, texts: Iterable[Any], call: Call, batch_size: int | None = None, progress: bool | Progress = False
    ) -> Iterator[Sequence[Entity]]:
        """The three steps over a stream of texts."""
        with character_bar(sum(map(len, texts)) if are_strings(texts) else None, show=progress is True) as bar:
            report = progress if callable(progress) else bar.update
            for chunk in read_ahead(checked_inputs(texts, call.windowing.delimiter), self.look_ahead(batch_size)):
                found = self.forward(self.preprocess(chunk, call.windowing), call.decoding.search, batch_size, report)
                yield from map(call.kept, self.postprocess(found, call.decoding))

    def read_options(self, *given: Mapping[str, Any]) -> Call:
        return read_call(self.processor, self.defaults, *given)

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
        batch_size = self.batch_size if batch_size is None else batch_size
        return None if batch_size is None else check_count("batch_size", batch_size)

    def preprocess(self, input_: Iterable[Any], windowing: Windowing | None = None) -> list[SplitText]:
        """By default, these are texts, and they get the windows of a call with no options."""
        windowing = windowing or self.processor.windowing(self.defaults.get("window_size"), self.defaults.get("stride"))
        return self.processor.make_windows(input_, windowing)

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
        """For each batch, the candidates of its windows by their indices.

        While a device works on one batch, the last is decoded and the next is prepared.
        """

        def decoded(batch: list[int], outputs: Features) -> dict[int, Found]:
            return dict(zip(batch, self._decode(outputs, [rows[i] for i in batch], [search] * len(batch)), strict=True))

        running: list[tuple[list[int], Fetch]] = []  # at most one
        for batch in self.plan(rows, batch_size):
            arrays = self.processor.arrays([rows[index] for index in batch])
            ended = [(earlier, fetch()) for earlier, fetch in running]
            running.clear()  # frees the device's memory
            running.append((batch, self.start(arrays, search)))
            yield from starmap(decoded, ended)
        yield from (decoded(batch, fetch()) for batch, fetch in running)

    def start(self, arrays: Features, search: Search) -> Fetch:
        """Set the network going, if it can work by itself."""
        return partial(self._network, arrays, search)

    def plan(self, rows: Sequence[Row], batch_size: int | None = None) -> list[list[int]]:
        """The indices of the windows that share each batch."""
        return list(plan_batches(rows, self.processor.scheme, self.budget, self._windows_a_batch(batch_size)))

    def run_batch(self, rows: Sequence[Row], searches: Sequence[Search]) -> list[Found]:
        """The candidates of each window. The windows may come from calls with different options."""
        return self._decode(self._network(self.processor.arrays(rows), Search.widest(searches)), rows, searches)

    def _decode(self, outputs: Features, rows: Sequence[Row], searches: Sequence[Search]) -> list[Found]:
        if "cells" in outputs and longest_chain(outputs["cells"], outputs["logits"]) > self.processor.band.below + 1:
            warnings.warn(
                f"A text seems to hold an entity of more than {self.processor.band.below + 1} words, which this model "
                "cannot find. To find such entities, train it on some examples of them.",
                stacklevel=2,
            )
        return self.processor.read_outputs(outputs, list(map(len, rows)), searches)

    def score_cells(
        self, text: str, floor: float, windowing: Windowing | None = None
    ) -> dict[tuple[int, int], np.ndarray]:
        """By a grid's pair of words, each class's probability, where that of an entity's class reaches `floor`."""
        (split,), cells = self.preprocess([text], windowing), dict[tuple[int, int], np.ndarray]()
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
        judged = (self.judge_attributes(document.text, document.entities) for document in read_documents(documents))
        return [[entity.to_dict() for entity in entities] for entities in judged]

    def judge_attributes(
        self, text: Any, entities: Sequence[Entity], windowing: Windowing | None = None
    ) -> Iterator[Entity]:
        (split,), attributes, logits = self.preprocess([text], windowing), self.processor.attributes or {}, {}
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
