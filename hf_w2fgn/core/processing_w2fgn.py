"""The processor: text in and tensors out, logits in and entities out."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from transformers import AutoConfig, AutoTokenizer, BatchFeature, PreTrainedTokenizerBase, ProcessorMixin

from .entities import Entity, WordEntity, locate_entities, locate_entity, read_entities, read_rows, select_entities
from .errors import FORMAT_VERSION, InputError, check_count, check_format_version, check_text
from .grid import IGNORE, GridScheme
from .pieces import special_pieces, tokenize_words
from .windows import check_window, choose_window, merge_windows, plan_windows, sentence_starts
from .words import Span, check_word_rule, choose_word_rule, join_words, split_words

Pieces = list[list[int]]  # the piece ids of each word


class Document(NamedTuple):
    text: str
    words: list[Span]
    pieces: Pieces
    windows: list[range]

    def window_pieces(self, index: int) -> Pieces:
        return self.pieces[self.windows[index].start : self.windows[index].stop]

    def entities(self, found: Sequence[Iterable[WordEntity]], **selection: Any) -> list[Entity]:
        """The text's entities, from those `found` in each window."""
        return select_entities(merge_windows(self.windows, found), self.text, self.words, **selection)


class W2FGNProcessor(ProcessorMixin):
    """Holds the tokenizer and every setting that decides what a model sees.

    `window_size` and `window_overlap` count words. `max_pieces` is the encoder's limit, special tokens included.
    """

    _auto_class: Any = "AutoProcessor"
    tokenizer: PreTrainedTokenizerBase

    # None of these may be keyword-only: transformers would save such an argument and not restore it.
    def __init__(
        self,
        tokenizer: PreTrainedTokenizerBase,
        entity_types: Sequence[str] = (),
        word_rule: str = "mixed",
        window_size: int = 128,
        window_overlap: int = 32,
        max_pieces: int | None = None,
        fold_unknown_words: bool = True,
        format_version: int = FORMAT_VERSION,
    ) -> None:
        check_format_version(format_version)
        check_word_rule(word_rule)
        check_window(window_size, window_overlap)
        if len(tokenizer) <= len(tokenizer.all_special_ids):  # what transformers builds when the files are absent
            raise InputError(f"{tokenizer.name_or_path} has no vocabulary. Save the tokenizer or the processor there.")
        super().__init__(tokenizer)
        self.entity_types = list(entity_types)
        self.word_rule = word_rule
        self.window_size = window_size
        self.window_overlap = window_overlap
        self.max_pieces = min(tokenizer.model_max_length, 512) if max_pieces is None else max_pieces
        self.fold_unknown_words = fold_unknown_words
        self.format_version = format_version
        self._prefix, self._suffix = special_pieces(tokenizer)
        check_count("max_pieces", self.max_pieces, minimum=len(self._prefix) + len(self._suffix) + 1)

    @classmethod
    def from_encoder_pretrained(
        cls,
        name_or_path: str | os.PathLike[str],
        corpus: Iterable[Mapping[str, Any]],
        *,
        word_rule: str | None = None,
        window_size: int | None = None,
        window_overlap: int | None = None,
        fold_unknown_words: bool = True,
        **hub_arguments: Any,
    ) -> Self:
        """Take an encoder's tokenizer, and learn the entity types and each setting not given from a training corpus."""
        documents = [(text, entities or []) for text, entities in read_rows(corpus)]
        types = sorted({entity["entity_group"] for _, entities in documents for entity in entities})
        if not types:
            raise InputError("The training data has no entities, so there is nothing to learn. Check its labels.")
        word_rule = word_rule or choose_word_rule(text for text, _ in documents)
        check_word_rule(word_rule)
        lengths, extents = [], []
        for text, entities in documents:
            words = split_words(text, word_rule)
            lengths.append(len(words))
            extents += [locate_entity(entity, words)[0].extent for entity in entities]

        config = AutoConfig.from_pretrained(name_or_path, **hub_arguments)
        tokenizer = AutoTokenizer.from_pretrained(name_or_path, **hub_arguments)
        max_pieces = tokenizer.model_max_length
        if max_pieces > (positions := getattr(config, "max_position_embeddings", 512)):
            max_pieces = positions - 2  # the tokenizer states no limit, and RoBERTa's family reserves two positions
        room = max_pieces - tokenizer.num_special_tokens_to_add()
        size, overlap = choose_window(lengths, extents, room=room, size=window_size, overlap=window_overlap)
        return cls(tokenizer, types, word_rule, size, overlap, max_pieces, fold_unknown_words)

    @property
    def model_input_names(self) -> list[str]:
        return ["input_ids", "attention_mask", "piece_to_word", "word_mask"]

    @property
    def scheme(self) -> GridScheme:
        return GridScheme(self.entity_types)

    @property
    def room(self) -> int:
        """How many pieces of text the encoder takes at once."""
        return self.max_pieces - len(self._prefix) - len(self._suffix)

    def __call__(
        self,
        text: Any,
        entities: Any = None,
        *,
        is_split_into_words: bool = False,
        delimiter: str = " ",
        padding: bool | str = True,
        return_tensors: str | None = "pt",
    ) -> BatchFeature:
        """Encode a text or a list of texts, one row each. Gold `entities`, a list for each text, add `labels`.

        Given words are taken as they are, and offsets then count in `delimiter.join(words)`.
        """
        if padding not in (True, False, "longest"):
            raise InputError(f'padding must be True, "longest" or False, not {padding!r}.')
        single, inputs = self._split_inputs(text, is_split_into_words, delimiter)
        rows = self._tokenize(inputs)
        for number, row in enumerate(rows):
            if (count := sum(map(len, row))) > self.room:
                raise InputError(
                    f"Text {number} has {count} pieces and the encoder takes {self.room}. The processor never cuts a "
                    "text: give long ones to the pipeline or to W2FGNTrainer, which make windows."
                )
        labels = None
        if entities is not None:
            entities = [entities] if single else list(entities)
            if len(entities) != len(inputs):
                raise InputError(f"There are {len(inputs)} texts but {len(entities)} lists of entities.")
            labels = [self._encode_gold(*item, gold) for item, gold in zip(inputs, entities, strict=True)]
        if padding:
            return self.collate(rows, labels, return_tensors)
        features = [self._features(row) for row in rows]
        data = {name: [row[name] for row in features] for name in self.model_input_names}
        if labels is not None:
            data["labels"] = [row.tolist() for row in labels]
        return BatchFeature(data, tensor_type=return_tensors)

    def post_process_entities(
        self,
        outputs: Any,
        text: Any,
        *,
        is_split_into_words: bool = False,
        delimiter: str = " ",
        threshold: float | None = None,
        allow_overlaps: bool | None = None,
    ) -> list[list[Entity]]:
        """Turn a model's outputs into one list of entities a row. `text` is what the processor was called with."""
        _, inputs = self._split_inputs(text, is_split_into_words, delimiter)
        lengths = [len(words) for _, words in inputs]
        logits = outputs["logits"]
        if logits.shape[:2] != (len(lengths), max([1, *lengths])):
            raise InputError("These outputs are not from this text. Pass the text and options that the processor got.")
        return [
            select_entities(found, *item, threshold=threshold, allow_overlaps=allow_overlaps)
            for found, item in zip(self.scheme.decode(logits, lengths), inputs, strict=True)
        ]

    def check_model(self, config: Any) -> None:
        if list(config.entity_types) != self.entity_types:
            raise InputError(
                f"The model has the entity types {config.entity_types} and the processor {self.entity_types}. "
                "Load both from one checkpoint, or build the model with entity_types=processor.entity_types."
            )

    def split(self, item: Any, delimiter: str | None = None) -> tuple[str, list[Span]]:
        """Split a text by the word rule. With a `delimiter`, `item` is a list of words, which are split further."""
        text, within = (check_text(item), None) if delimiter is None else join_words(item, delimiter)
        return text, split_words(text, self.word_rule, within)

    def make_documents(
        self, inputs: Sequence[tuple[str, list[Span]]], *, size: int | None = None, overlap: int | None = None
    ) -> list[Document]:
        """Tokenize split texts and cover each with windows."""
        size = self.window_size if size is None else size
        overlap = self.window_overlap if overlap is None else overlap
        check_window(size, overlap)
        documents = []
        for (text, words), pieces in zip(inputs, self._tokenize(inputs), strict=True):
            costs = [len(ids) for ids in pieces]
            windows = plan_windows(costs, sentence_starts(text, words), size=size, overlap=overlap, room=self.room)
            documents.append(Document(text, words, pieces, windows))
        return documents

    def collate(
        self, rows: Sequence[Pieces], labels: Sequence[np.ndarray] | None = None, return_tensors: str | None = "pt"
    ) -> BatchFeature:
        """Pad rows of pieces, and their labels, into a model's inputs."""
        features = [self._features(row) for row in rows]
        fills = {
            "input_ids": self.tokenizer.pad_token_id or 0,
            "attention_mask": 0,
            "piece_to_word": -1,
            "word_mask": 0,
        }
        data = {name: _pad([np.array(row[name]) for row in features], fill) for name, fill in fills.items()}
        if labels is not None:
            data["labels"] = _pad(labels, IGNORE)
        if return_tensors is None:
            return BatchFeature({name: array.tolist() for name, array in data.items()})
        return BatchFeature(data, tensor_type=return_tensors)

    def decode_batch(self, outputs: Any, inputs: Mapping[str, Any]) -> list[list[WordEntity]]:
        """The entities of each row of a collated batch, over that row's words."""
        return self.scheme.decode(outputs["logits"], inputs["word_mask"].sum(1).tolist())

    def _split_inputs(
        self, text: Any, is_split_into_words: bool, delimiter: str
    ) -> tuple[bool, list[tuple[str, list[Span]]]]:
        single = is_single_input(text, is_split_into_words)
        items = [text] if single else list(text)
        if not items:
            raise InputError("The processor needs at least one text.")
        return single, [join_words(item, delimiter) if is_split_into_words else self.split(item) for item in items]

    def _tokenize(self, inputs: Sequence[tuple[str, list[Span]]]) -> list[Pieces]:
        # A word keeps the space before it, which byte-level tokenizers take as part of its first piece.
        rows = [
            [" " * text[start - 1 : start].isspace() + text[start:end] for start, end in words]
            for text, words in inputs
        ]
        every_word = (word for row in rows for word in row)
        pieces = tokenize_words(self.tokenizer, every_word, fold_unknown=self.fold_unknown_words, room=self.room)
        return [[pieces[word] for word in row] for row in rows]

    def _features(self, row: Pieces) -> dict[str, list[Any]]:
        input_ids = [*self._prefix, *(piece for ids in row for piece in ids), *self._suffix]
        owners = [word for word, ids in enumerate(row) for _ in ids]
        return {
            "input_ids": input_ids,
            "attention_mask": [1] * len(input_ids),
            "piece_to_word": [-1] * len(self._prefix) + owners + [-1] * len(self._suffix),
            "word_mask": [1] * len(row),
        }

    def _encode_gold(self, text: str, words: list[Span], entities: Iterable[Mapping[str, Any]]) -> np.ndarray:
        exact, inexact = locate_entities(read_entities(text, entities), words)
        if unknown := {entity.label for entity in exact} - set(self.entity_types):
            raise InputError(f"The entity types {sorted(unknown)} are not among the processor's: {self.entity_types}.")
        if count := len(inexact) + len(self.scheme.partition(exact)[1]):
            warnings.warn(
                f"The labels leave out {count} entities of a text: they start or end inside a word, or have the "
                "first and last word of an entity of another type.",
                stacklevel=2,
            )
        return self.scheme.encode(len(words), exact, inexact)


def is_single_input(inputs: Any, is_split_into_words: bool) -> bool:
    """Tell one text, or one list of words, from a collection of them."""
    if isinstance(inputs, bytes | Mapping) or not isinstance(inputs, Iterable):
        raise InputError(f"Expected a text or an iterable of texts, not {type(inputs).__name__}.")
    if is_split_into_words and isinstance(inputs, list | tuple):
        return len(inputs) > 0 and isinstance(inputs[0], str)
    return isinstance(inputs, str)


def _pad(arrays: Sequence[np.ndarray], fill: int) -> np.ndarray:
    """Stack arrays, padding every axis to the longest, and to at least 1 so that an empty text has a row."""
    length = max(1, *map(len, arrays))
    padded = np.full((len(arrays), *[length] * arrays[0].ndim), fill, dtype=np.int64)
    for row, array in zip(padded, arrays, strict=True):
        row[tuple(map(slice, array.shape))] = array
    return padded
