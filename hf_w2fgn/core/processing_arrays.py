"""Every setting that decides what a network sees and how its scores are read, with no torch and no transformers."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from .decoding_candidates import Found, SplitText
from .decoding_options import (
    STORED,
    USUAL_THRESHOLD,
    Calibration,
    Decoding,
    NestedTypes,
    Search,
    Threshold,
    overlay_threshold,
    read_aim,
    read_calibration,
    read_nested_types,
    read_share,
    read_switch,
    read_threshold,
    threshold_of,
)
from .entities import WordEntity
from .errors import InputError, check_choice, check_count, check_text
from .scheme_attributes import Attributes, attribute_features, read_attributes, with_attributes
from .scheme_band import Band
from .scheme_choice import SCHEMES, Scheme, read_types
from .scheme_relations import Held, PairScorer, Relations, read_relations, relation_features
from .text_batches import Features, Row, Word, glyph_features, pad_features, piece_arrays, piece_counts
from .text_glyphs import GlyphRenderer
from .text_layout import LAYOUT_FIXES, Words, read_fixes, read_words
from .text_subwords import Tokenizer, measure_words, special_pieces, tokenize_words
from .text_windows import MAX_WINDOW, Windowing, check_window
from .text_words import WORD_RULES, join_words
from .versions import FORMAT_VERSION

FONT_NAME = "glyph_font.otf"
SEVERAL_SENTENCES = 0.1  # the share of such texts that a corpus of sentences may have


class Taught(NamedTuple):
    """The entities of a row whose attributes are taught there, and those whose relations are."""

    judged: Sequence[WordEntity]
    held: Held


Gold = Sequence[Taught] | None


class Preprocessor:
    """`window_size` and `window_overlap` count words. `max_pieces` is the encoder's limit, special tokens included.

    `label_scheme`, `use_glyphs`, `attributes` and `relations` are the model's. `font` is a file to draw glyphs with.
    `STORED` names the settings that are the stored part of a `Decoding`.
    """

    band = Band()  # the model's, once the processor is adapted to one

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
        decoding_rule: str = "argmax",
        layout_fixes: Sequence[str] = LAYOUT_FIXES,
        nested_types: NestedTypes = None,
        aim: dict[str, Any] | None = None,
        relations: Relations | None = None,
        relation_threshold: float | None = None,
    ) -> None:
        check_choice("word_rule", word_rule, WORD_RULES)
        check_choice("label_scheme", label_scheme, SCHEMES)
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
        self.decoding_rule, self.calibration = decoding_rule, read_calibration(calibration, decoding_rule)
        self.nested_types, self.aim = read_nested_types(nested_types), read_aim(aim).to_dict()
        self.layout_fixes = read_fixes(layout_fixes)
        self.attributes, self.relations = read_attributes(attributes), read_relations(relations)
        self.relation_threshold = relation_threshold and read_share(relation_threshold, "relation_threshold")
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

    def split(self, given: Any, delimiter: str | None = None) -> Words:
        """Split a text by the word rule. With a `delimiter`, it is `given` as words, which are split further."""
        text, within = (check_text(given), None) if delimiter is None else join_words(given, delimiter)
        return read_words(text, self.word_rule, self.layout_fixes, partial(measure_words, self.tokenizer), within)

    def windowing(self, size: int | None = None, overlap: int | None = None, delimiter: str | None = None) -> Windowing:
        """The stored windowing, with a call's choices in place of its own. A `size` that is given is a strict limit."""
        longest, size = (MAX_WINDOW, self.window_size) if size is None else (0, size)
        size, overlap = check_window(size, self.window_overlap if overlap is None else overlap)
        return Windowing(size, overlap, longest, "single_sentences" in self.layout_fixes, delimiter)

    def make_windows(self, inputs: Iterable[Any], windowing: Windowing) -> list[SplitText]:
        """Split texts into words, tokenize those, and cover each text with windows."""
        texts, results = [self.split(given, windowing.delimiter) for given in inputs], []
        for words, row in zip(texts, self.tokenize([words.forms for words in texts]), strict=True):
            windows = windowing.plan(piece_counts(row), words.sentences, self.room)
            results.append(SplitText(words.text, words.spans, row, windows, words.sentences))
        return results

    def suit_sentences(self, texts: Iterable[str]) -> None:
        """Only a model that is trained on single sentences needs to be given them one at a time."""
        several = [bool(self.split(text).sentences) for text in texts]
        if sum(several) > SEVERAL_SENTENCES * len(several):
            self.layout_fixes = [fix for fix in self.layout_fixes if fix != "single_sentences"]

    def tokenize(self, rows: Sequence[Sequence[str]]) -> list[Row]:
        every_word = chain.from_iterable(rows)
        pieces = tokenize_words(self.tokenizer, every_word, fold_unknown=self.fold_unknown_words, room=self.room)
        words = {word: Word(word, ids) for word, ids in pieces.items()}
        return [list(map(words.__getitem__, row)) for row in rows]

    def arrays(self, rows: Sequence[Row], labels: Sequence[np.ndarray] | None = None, gold: Gold = None) -> Features:
        """Pad rows of words, and their labels, into a network's inputs. Glyphs are bytes."""
        return self._pieces(rows) | self.pad_features(self._beyond_pieces(rows, labels, gold, drawn=True))

    def pad_features(self, features: Sequence[Features]) -> Features:
        return pad_features(features, self.tokenizer.pad_token_id or 0)

    def decoding(
        self, threshold: Threshold = None, allow_overlaps: bool | None = None, allow_gaps: bool | None = None
    ) -> Decoding:
        """The stored decoding, with a call's choices in place of its own where they are not None."""
        types, flat = self.entity_types, self.scheme.is_flat
        wanted = self.allow_gaps if allow_gaps is None or flat else read_switch("allow_gaps", allow_gaps)
        # The other reading of a grid has other scores, which a threshold or a calibration would not fit.
        is_tuned = self.threshold is not None or Calibration(*self.calibration) != Calibration()
        gaps = self.allow_gaps if is_tuned else wanted
        if wanted and not gaps:
            raise InputError(
                "This model's threshold is for entities without gaps. To find discontinuous ones, tune it for them "
                "with `w2fgn tune --allow_gaps`."
            )
        overlaps = read_switch("allow_overlaps", self.allow_overlaps if allow_overlaps is None else allow_overlaps)
        chosen: Threshold = USUAL_THRESHOLD if self.decoding_rule == "threshold" or not (flat or gaps) else None
        for override in (self.threshold, read_threshold(threshold, types)):
            chosen = overlay_threshold(chosen, override, types)
        if isinstance(chosen, dict):
            chosen = {name: threshold_of(chosen, name) for name in types}
        nested, calibration = None if allow_overlaps else self.nested_types, Calibration(*self.calibration)
        decoding = Decoding(self.decoding_rule, chosen, overlaps, gaps, calibration, nested, self.aim, gaps != wanted)
        return decoding._replace(relation_threshold=self.relation_threshold)

    def store(self, decoding: Decoding) -> None:
        """From now on, this is the decoding that calls start from and that is saved."""
        vars(self).update({name: getattr(decoding, name) for name in STORED}, calibration=list(decoding.calibration))

    def read_outputs(
        self, outputs: Mapping[str, np.ndarray], lengths: Sequence[int], searches: Sequence[Search]
    ) -> list[Found]:
        """The candidates of each row of a batch, over that row's words."""
        found = []
        for row, entities in enumerate(self.scheme.decode(outputs, lengths, searches)):
            if self.attributes:
                entities = [
                    with_attributes(self.attributes, outputs["attribute_logits"][row], entity) for entity in entities
                ]
            scorer = None
            if self.relations:  # a copy, since a view would keep the whole batch
                states = outputs["relation_states"][row, : lengths[row]].copy()
                scorer = PairScorer(self.relations, states, outputs["relation_weights"])
            found.append(Found(entities, scorer))
        return found

    def features(
        self, rows: Sequence[Row], labels: Sequence[np.ndarray] | None = None, gold: Gold = None, *, drawn: bool = True
    ) -> list[Features]:
        """Each row's arrays, unpadded. Glyphs that are not `drawn` are their characters."""
        pieces, features = self._pieces(rows), self._beyond_pieces(rows, labels, gold, drawn=drawn)
        sizes = dict.fromkeys(pieces, pieces["attention_mask"].sum(1)) | {"word_mask": pieces["word_mask"].sum(1)}
        return [
            {name: array[index, : sizes[name][index]] for name, array in pieces.items()} | others
            for index, others in enumerate(features)
        ]

    def _pieces(self, rows: Sequence[Row]) -> Features:
        return piece_arrays(rows, *self.special_pieces, self.tokenizer.pad_token_id or 0)

    def _beyond_pieces(
        self, rows: Sequence[Row], labels: Sequence[np.ndarray] | None, gold: Gold, *, drawn: bool
    ) -> list[Features]:
        features = [Features() for _ in rows]
        for index, row in enumerate(rows):
            if self.use_glyphs:
                features[index] |= glyph_features(row, self.renderer if drawn else None)
            if labels is not None:
                features[index]["labels"] = labels[index]
            if gold is not None and self.attributes:
                features[index] |= attribute_features(self.attributes, len(row), gold[index].judged)
            if gold is not None and self.relations:
                features[index] |= relation_features(self.relations, len(row), gold[index].held)
        return features
