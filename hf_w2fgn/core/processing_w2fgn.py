"""The processor: text in and tensors out, logits in and entities out."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from transformers import AutoTokenizer, BatchFeature, PreTrainedTokenizerBase, ProcessorMixin
from transformers.utils import cached_file

from .batches import Features, Row, Word, count_pieces, glyph_features, pad_features, piece_features
from .documents import Document
from .encoders import load_encoder_config, position_limit
from .entities import (
    Entity,
    WordEntity,
    check_threshold,
    locate_entities,
    locate_entity,
    read_entities,
    read_rows,
    select_entities,
)
from .errors import InputError, check_count, check_text
from .glyphs import GlyphRenderer
from .options import SPAN_THRESHOLD, Decoding
from .schemes import SCHEMES, Scheme, check_label_scheme
from .subwords import special_pieces, tokenize_words
from .versions import FORMAT_VERSION, check_format_version
from .windows import check_window, choose_window, plan_windows, sentence_starts
from .words import Span, check_word_rule, choose_word_rule, join_words, split_words

HUB_ARGUMENTS = ("cache_dir", "force_download", "local_files_only", "revision", "subfolder", "token")
FONT_NAME = "glyph_font.otf"


class W2FGNProcessor(ProcessorMixin):
    """Holds the tokenizer and every setting that decides what a model sees.

    `window_size` and `window_overlap` count words. `max_pieces` is the encoder's limit, special tokens included.
    `label_scheme` and `use_glyphs` are the model's, and `adapt_to` sets them. `font` is a file to draw glyphs with.
    `threshold`, `allow_overlaps` and `allow_gaps` are a call's defaults, which training learns.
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
        label_scheme: str = "grid",
        use_glyphs: bool = False,
        font: str | os.PathLike[str] | None = None,
        threshold: float | None = None,
        allow_overlaps: bool = True,
        allow_gaps: bool = True,
    ) -> None:
        check_threshold(threshold)
        check_format_version(format_version)
        check_word_rule(word_rule)
        check_window(window_size, window_overlap)
        check_label_scheme(label_scheme)
        if len(tokenizer) <= len(tokenizer.all_special_ids):  # what transformers builds when the files are absent
            raise InputError(f"{tokenizer.name_or_path} has no vocabulary. Save the tokenizer or the processor there.")
        super().__init__(tokenizer)
        self.entity_types = list(entity_types)
        self.word_rule = word_rule
        self.window_size = window_size
        self.window_overlap = window_overlap
        self.max_pieces = min(tokenizer.model_max_length, 512) if max_pieces is None else max_pieces
        self.fold_unknown_words = fold_unknown_words
        self.format_version = FORMAT_VERSION
        self.label_scheme = label_scheme
        self.use_glyphs = use_glyphs
        self.threshold = threshold
        self.allow_overlaps = allow_overlaps
        self.allow_gaps = allow_gaps
        self._renderer = None if font is None else GlyphRenderer.from_file(font)
        self.special_pieces = special_pieces(tokenizer)
        check_count("max_pieces", self.max_pieces, minimum=sum(map(len, self.special_pieces)) + 1)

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
        font: str | os.PathLike[str] | None = None,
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

        config = load_encoder_config(name_or_path, **hub_arguments)
        tokenizer = AutoTokenizer.from_pretrained(name_or_path, **hub_arguments)
        max_pieces = min(tokenizer.model_max_length, position_limit(config))
        room = max_pieces - tokenizer.num_special_tokens_to_add()
        size, overlap = choose_window(lengths, extents, room=room, size=window_size, overlap=window_overlap)
        return cls(tokenizer, types, word_rule, size, overlap, max_pieces, fold_unknown_words, font=font)

    @classmethod
    def get_processor_dict(
        cls, pretrained_model_name_or_path: str | os.PathLike[str], **kwargs: Any
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        settings, rest = super().get_processor_dict(pretrained_model_name_or_path, **kwargs)
        if settings.get("use_glyphs"):
            hub = {name: kwargs[name] for name in HUB_ARGUMENTS if name in kwargs}
            settings["font"] = cached_file(pretrained_model_name_or_path, FONT_NAME, **hub)
            if settings["font"] is None:
                raise InputError(f"{pretrained_model_name_or_path} lacks its {FONT_NAME}. Copy or download it again.")
        return settings, rest

    def to_json_file(self, json_file_path: str | os.PathLike[str]) -> None:
        # `save_pretrained` calls this at the one point where a new file is also pushed.
        super().to_json_file(json_file_path)
        if self.use_glyphs:
            font, path = self.renderer.font_bytes, Path(json_file_path).with_name(FONT_NAME)
            path.unlink(missing_ok=True)  # it may be a link into the Hub's cache
            path.write_bytes(font)

    @property
    def model_input_names(self) -> list[str]:
        return list(self._features([[]], None)[0])

    @property
    def scheme(self) -> Scheme:
        return SCHEMES[self.label_scheme](self.entity_types)

    @property
    def renderer(self) -> GlyphRenderer:
        self._renderer = self._renderer or GlyphRenderer.from_file()
        return self._renderer

    @property
    def room(self) -> int:
        """How many pieces of text the encoder takes at once."""
        return self.max_pieces - sum(map(len, self.special_pieces))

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
            if (count := count_pieces(row)) > self.room:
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
        features = self._features(rows, labels)
        data = {name: [row[name].tolist() for row in features] for name in features[0]}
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
        allow_gaps: bool | None = None,
    ) -> list[list[Entity]]:
        """Turn a model's outputs into one list of entities a row. `text` is what the processor was called with."""
        _, inputs = self._split_inputs(text, is_split_into_words, delimiter)
        lengths = [len(words) for _, words in inputs]
        if outputs["logits"].shape[-1] != len(self.scheme.labels):
            raise InputError("These outputs are from another model. Call processor.adapt_to(model.config) first.")
        if outputs["logits"].shape[:2] != (len(lengths), max([1, *lengths])):
            raise InputError("These outputs are not from this text. Pass the text and options that the processor got.")
        threshold, allow_overlaps, allow_gaps = self.decoding(threshold, allow_overlaps, allow_gaps)
        return [
            select_entities(found, *item, threshold=threshold, allow_overlaps=allow_overlaps)
            for found, item in zip(self.scheme.decode(outputs, lengths, allow_gaps), inputs, strict=True)
        ]

    def decoding(
        self, threshold: float | None = None, allow_overlaps: bool | None = None, allow_gaps: bool | None = None
    ) -> Decoding:
        """A call's choices, with the checkpoint's for those that are None."""
        grid = self.label_scheme == "grid"
        allow_gaps = self.allow_gaps if allow_gaps is None or not grid else allow_gaps
        if threshold is None and allow_gaps == self.allow_gaps:  # the other reading has other scores
            threshold = self.threshold
        if threshold is None and grid and not allow_gaps:
            threshold = SPAN_THRESHOLD
        return Decoding(threshold, self.allow_overlaps if allow_overlaps is None else allow_overlaps, allow_gaps)

    def adapt_to(self, config: Any) -> Self:
        """From now on, make the labels and glyphs that this model needs. The trainer and the pipeline call it."""
        if list(config.entity_types) != self.entity_types:
            raise InputError(
                f"The model has the entity types {config.entity_types} and the processor {self.entity_types}. "
                "Load both from one checkpoint, or build the model with entity_types=processor.entity_types."
            )
        self.label_scheme, self.use_glyphs = config.label_scheme, config.use_glyphs
        return self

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
        for (text, words), row in zip(inputs, self._tokenize(inputs), strict=True):
            costs = [len(word.pieces) for word in row]
            windows = plan_windows(costs, sentence_starts(text, words), size=size, overlap=overlap, room=self.room)
            documents.append(Document(text, words, row, windows))
        return documents

    def collate(
        self, rows: Sequence[Row], labels: Sequence[np.ndarray] | None = None, return_tensors: str | None = "pt"
    ) -> BatchFeature:
        """Pad rows of words, and their labels, into a model's inputs."""
        data = pad_features(self._features(rows, labels), self.tokenizer.pad_token_id or 0)
        if return_tensors is None:
            return BatchFeature({name: array.tolist() for name, array in data.items()})
        return BatchFeature(data, tensor_type=return_tensors)

    def decode_batch(self, outputs: Any, inputs: Mapping[str, Any], allow_gaps: bool = True) -> list[list[WordEntity]]:
        """The entities of each row of a collated batch, over that row's words."""
        return self.scheme.decode(outputs, inputs["word_mask"].sum(1).tolist(), allow_gaps)

    def _split_inputs(
        self, text: Any, is_split_into_words: bool, delimiter: str
    ) -> tuple[bool, list[tuple[str, list[Span]]]]:
        single = is_single_input(text, is_split_into_words)
        items = [text] if single else list(text)
        if not items:
            raise InputError("The processor needs at least one text.")
        return single, [join_words(item, delimiter) if is_split_into_words else self.split(item) for item in items]

    def _tokenize(self, inputs: Sequence[tuple[str, list[Span]]]) -> list[Row]:
        # A word keeps the space before it, which BPE and SentencePiece take as part of its first piece. So that a
        # sentence is the same alone and inside a document, a text's first word gets one too.
        rows = [
            [" " * (not text[start - 1 : start].strip()) + text[start:end] for start, end in words]
            for text, words in inputs
        ]
        every_word = (word for row in rows for word in row)
        pieces = tokenize_words(self.tokenizer, every_word, fold_unknown=self.fold_unknown_words, room=self.room)
        words = {word: Word(word, ids) for word, ids in pieces.items()}
        return [[words[word] for word in row] for row in rows]

    def _features(self, rows: Sequence[Row], labels: Sequence[np.ndarray] | None) -> list[Features]:
        features = [piece_features(row, *self.special_pieces) for row in rows]
        for index, row in enumerate(rows):
            if self.use_glyphs:
                features[index] |= glyph_features(row, self.renderer)
            if labels is not None:
                features[index]["labels"] = labels[index]
        return features

    def _encode_gold(self, text: str, words: list[Span], entities: Iterable[Mapping[str, Any]]) -> np.ndarray:
        exact, inexact = locate_entities(read_entities(text, entities), words)
        if unknown := {entity.label for entity in exact} - set(self.entity_types):
            raise InputError(f"The entity types {sorted(unknown)} are not among the processor's: {self.entity_types}.")
        if count := len(inexact) + len(self.scheme.partition(exact)[1]):
            warnings.warn(
                f"The labels leave out {count} entities of a text: they start or end inside a word, or "
                f"{self.scheme.limit}.",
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
