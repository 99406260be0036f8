"""Every setting that decides what a network sees and how its scores are read, with no torch and no transformers."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .attributes import Attributes, attribute_features, read_attributes, with_attributes
from .batches import Features, Row, Word, glyph_features, pad_features, piece_features
from .documents import Document
from .entities import WordEntity
from .errors import InputError, check_count, check_text
from .glyphs import GlyphRenderer
from .options import (
    USUAL_THRESHOLD,
    Calibration,
    Decoding,
    Search,
    Threshold,
    overlay_thresholds,
    read_calibration,
    read_switch,
    read_threshold,
    threshold_of,
)
from .schemes import SCHEMES, Scheme, check_label_scheme, read_types
from .subwords import Tokenizer, special_pieces, tokenize_words
from .versions import FORMAT_VERSION, check_format_version
from .windows import check_window, plan_windows, sentence_starts
from .words import Span, check_word_rule, join_words, split_words

FONT_NAME = "glyph_font.otf"

Gold = Sequence[Sequence[WordEntity]] | None  # each row's entities, from which their attributes are learned


class Preprocessor:
    """`window_size` and `window_overlap` count words. `max_pieces` is the encoder's limit, special tokens included.

    `label_scheme`, `use_glyphs` and `attributes` are the model's. `font` is a file to draw glyphs with. `threshold`,
    `allow_overlaps` and `allow_gaps` are a call's defaults. With a `calibration`, a lower threshold finds more
    entities. Without one, only the network's likeliest reading is decoded.
    """

    # None of these may be keyword-only: transformers would save such an argument and not restore it.
    def __init__(
        self,
        tokenizer: Tokenizer,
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
        threshold: Threshold = None,
        allow_overlaps: bool = True,
        allow_gaps: bool = True,
        calibration: Sequence[float] | None = None,
        attributes: Attributes | None = None,
    ) -> None:
        check_format_version(format_version)
        check_word_rule(word_rule)
        check_label_scheme(label_scheme)
        if len(tokenizer) <= len(tokenizer.all_special_ids):  # what transformers builds when the files are absent
            raise InputError(f"{tokenizer.name_or_path} has no vocabulary. Save the tokenizer or the processor there.")
        self._take_tokenizer(tokenizer)
        self.entity_types = read_types(entity_types)
        self.word_rule = word_rule
        self.window_size, self.window_overlap = check_window(window_size, window_overlap)
        self.max_pieces = min(tokenizer.model_max_length, 512) if max_pieces is None else max_pieces
        self.fold_unknown_words = fold_unknown_words
        self.format_version = FORMAT_VERSION
        self.label_scheme = label_scheme
        self.use_glyphs = use_glyphs
        self.threshold = read_threshold(threshold)
        self.allow_overlaps = read_switch("allow_overlaps", allow_overlaps)
        self.allow_gaps = read_switch("allow_gaps", allow_gaps)
        self.calibration = read_calibration(calibration)
        self.attributes = read_attributes(attributes)
        self._renderer = None if font is None else GlyphRenderer.from_file(font)
        self.special_pieces = special_pieces(tokenizer)
        check_count("max_pieces", self.max_pieces, minimum=sum(map(len, self.special_pieces)) + 1)

    def _take_tokenizer(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer

    @property
    def scheme(self) -> Scheme:
        return SCHEMES[self.label_scheme](self.entity_types)

    @property
    def renderer(self) -> GlyphRenderer:
        self._renderer = self._renderer or GlyphRenderer.from_file()
        return self._renderer

    @property
    def room(self) -> int:
        """How many subword tokens of text the encoder takes at once."""
        return self.max_pieces - sum(map(len, self.special_pieces))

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
        size, overlap = check_window(size, overlap)
        documents = []
        for (text, words), row in zip(inputs, self._tokenize(inputs), strict=True):
            costs = [len(word.pieces) for word in row]
            windows = plan_windows(costs, sentence_starts(text, words), size=size, overlap=overlap, room=self.room)
            documents.append(Document(text, words, row, windows))
        return documents

    def arrays(self, rows: Sequence[Row], labels: Sequence[np.ndarray] | None = None, gold: Gold = None) -> Features:
        """Pad rows of words, and their labels, into a network's inputs. Glyphs are bytes."""
        return pad_features(self._features(rows, labels, gold), self.tokenizer.pad_token_id or 0)

    def decoding(
        self, threshold: Threshold = None, allow_overlaps: bool | None = None, allow_gaps: bool | None = None
    ) -> Decoding:
        """A call's choices, with the checkpoint's for those that are None."""
        grid = self.label_scheme == "grid"
        gaps = self.allow_gaps if allow_gaps is None or not grid else read_switch("allow_gaps", allow_gaps)
        overlaps = read_switch("allow_overlaps", self.allow_overlaps if allow_overlaps is None else allow_overlaps)
        thresholds = [
            USUAL_THRESHOLD if self.calibration or (grid and not gaps) else None,
            self.threshold if gaps == self.allow_gaps else None,  # the other reading has other scores
            read_threshold(threshold, self.entity_types),
        ]
        return Decoding(overlay_thresholds(thresholds, self.entity_types), overlaps, gaps)

    def search(self, decoding: Decoding, max_length: int | None = None) -> Search:
        """What the decoder must find so that nothing which reaches the threshold is missed."""
        if self.calibration is None:
            return Search(decoding.allow_gaps, None, max_length)
        lowest = min(threshold_of(decoding.threshold, name) for name in self.entity_types)
        return Search(decoding.allow_gaps, self._calibration(decoding.allow_gaps).floor(lowest), max_length)

    def read_outputs(
        self, outputs: Mapping[str, np.ndarray], lengths: Sequence[int], searches: Sequence[Search]
    ) -> list[list[WordEntity]]:
        """The entities of each row of a batch, over that row's words."""
        found = self.scheme.decode(outputs, lengths, searches)
        if self.attributes:
            found = [
                [with_attributes(self.attributes, logits, entity) for entity in own]
                for own, logits in zip(found, outputs["attribute_logits"], strict=True)
            ]
        if self.calibration is None:
            return found
        scales = [self._calibration(search.gaps) for search in searches]
        return [
            [entity._replace(score=scale.score(entity.score)) for entity in own]
            for own, scale in zip(found, scales, strict=True)
        ]

    def _calibration(self, gaps: bool) -> Calibration:
        return Calibration(*self.calibration) if self.calibration and gaps == self.allow_gaps else Calibration()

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

    def _features(self, rows: Sequence[Row], labels: Sequence[np.ndarray] | None, gold: Gold = None) -> list[Features]:
        features = [piece_features(row, *self.special_pieces) for row in rows]
        for index, row in enumerate(rows):
            if self.use_glyphs:
                features[index] |= glyph_features(row, self.renderer)
            if labels is not None:
                features[index]["labels"] = labels[index]
            if gold is not None and self.attributes:
                features[index] |= attribute_features(self.attributes, len(row), gold[index])
        return features
