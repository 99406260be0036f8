"""The processor: text in and tensors out, logits in and entities out."""

import json
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from transformers import AutoTokenizer, BatchFeature, PreTrainedConfig, PreTrainedTokenizerBase, ProcessorMixin
from transformers.dynamic_module_utils import get_relative_import_files
from transformers.utils import cached_file

from .batches import Features, Row, count_pieces
from .decoding import Search, Threshold
from .documents import read_documents, read_entities, types_in
from .encoders import load_encoder_config, position_limit
from .entities import locate_entities, locate_entity
from .errors import InputError
from .layout import LAYOUT_FIXES, Words, given_words
from .learning import learn_word_rule
from .picking import pick_outputs
from .preprocessing import FONT_NAME, Gold, Preprocessor, Taught
from .pushing import PrivateByDefault
from .relations import hold_entities
from .split_text import Candidates, Found, SplitText
from .streams import is_single_input
from .versions import upgrade_settings
from .windows import choose_window
from .words import Span, check_word_rule, join_words, split_words

HUB_ARGUMENTS = ("cache_dir", "force_download", "local_files_only", "revision", "subfolder", "token")


class W2FGNProcessor(Preprocessor, PrivateByDefault, ProcessorMixin):
    """The tokenizer and the settings of a model, as transformers saves, loads and calls them."""

    _auto_class: Any = "AutoProcessor"
    tokenizer: PreTrainedTokenizerBase

    def _take_tokenizer(self, tokenizer: PreTrainedTokenizerBase) -> None:
        ProcessorMixin.__init__(self, tokenizer)

    @classmethod
    def from_encoder_pretrained(
        cls,
        name_or_path: str | os.PathLike[str],
        corpus: Iterable[Any],
        *,
        word_rule: str | None = None,
        window_size: int | None = None,
        window_overlap: int | None = None,
        fold_unknown_words: bool = True,
        layout_fixes: Sequence[str] = LAYOUT_FIXES,
        font: str | os.PathLike[str] | None = None,
        **hub_arguments: Any,
    ) -> Self:
        """Take an encoder's tokenizer, and learn the entity types and each setting not given from a training corpus."""
        documents = list(read_documents(corpus))
        types = sorted(types_in(documents))
        if not types:
            raise InputError("The training data has no entities, so there is nothing to learn. Check its labels.")
        word_rule = word_rule or learn_word_rule(documents)
        check_word_rule(word_rule)
        lengths, extents = [], []
        for document in documents:
            words = split_words(document.text, word_rule)
            lengths.append(len(words))
            extents += [locate_entity(entity, words)[0].extent for entity in document.entities]

        config = load_encoder_config(name_or_path, **hub_arguments)
        tokenizer = AutoTokenizer.from_pretrained(name_or_path, **hub_arguments)
        max_pieces = min(tokenizer.model_max_length, position_limit(config))
        room = max_pieces - tokenizer.num_special_tokens_to_add()
        size, overlap = choose_window(lengths, extents, room=room, size=window_size, overlap=window_overlap)
        options: dict[str, Any] = {"font": font, "layout_fixes": layout_fixes}
        processor = cls(tokenizer, types, word_rule, size, overlap, max_pieces, fold_unknown_words, **options)
        processor.suit_sentences(document.text for document in documents)
        return processor

    @classmethod
    def get_processor_dict(
        cls, pretrained_model_name_or_path: str | os.PathLike[str], **kwargs: Any
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        settings, rest = super().get_processor_dict(pretrained_model_name_or_path, **kwargs)
        if not settings and "entity_types" not in kwargs:
            _needed_file(pretrained_model_name_or_path, "processor_config.json", kwargs)
        # Without its settings a tokenizer still loads, and splits words otherwise.
        _needed_file(pretrained_model_name_or_path, "tokenizer_config.json", kwargs)
        settings = upgrade_settings(settings)
        if settings.get("use_glyphs"):
            settings["font"] = _needed_file(pretrained_model_name_or_path, FONT_NAME, kwargs)
        return settings, rest

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: str | os.PathLike[str], *args: Any, **kwargs: Any) -> Self:
        # Given a config, AutoTokenizer does not read the model's, and so does not warn that its type is unknown.
        kwargs["config"] = PreTrainedConfig()
        try:
            return super().from_pretrained(pretrained_model_name_or_path, *args, **kwargs)
        except json.JSONDecodeError as error:
            raise InputError(
                f"A file of {pretrained_model_name_or_path} is damaged ({error}). Copy or download it again."
            ) from error

    def to_json_file(self, json_file_path: str | os.PathLike[str]) -> None:
        # `save_pretrained` calls this at the one point where a new file is also pushed.
        super().to_json_file(json_file_path)
        _renew_code(Path(json_file_path).parent)
        if self.use_glyphs:
            _replace_file(Path(json_file_path).with_name(FONT_NAME), self.renderer.font_bytes)

    @property
    def model_input_names(self) -> list[str]:
        return list(self._features([[]], None)[0])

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
        rows = self.tokenize([own.forms for own in inputs])
        for number, row in enumerate(rows):
            if (count := count_pieces(row)) > self.room:
                raise InputError(
                    f"Text {number} has {count} subword tokens and the encoder takes {self.room}. The processor "
                    "never cuts a text: give long ones to the pipeline or to W2FGNTrainer, which make windows."
                )
        labels = gold = None
        if entities is not None:
            entities = [entities] if single else list(entities)
            if len(entities) != len(inputs):
                raise InputError(f"There are {len(inputs)} texts but {len(entities)} lists of entities.")
            encoded = [
                self._encode_gold(item.text, item.spans, own) for item, own in zip(inputs, entities, strict=True)
            ]
            labels, gold = [own for own, _ in encoded], [own for _, own in encoded]
        if padding:
            return self.collate(rows, labels, return_tensors, gold)
        features = list(map(_with_float_glyphs, self._features(rows, labels, gold)))
        data = {name: [row[name].tolist() for row in features] for name in features[0]}
        return BatchFeature(data, tensor_type=return_tensors)

    def post_process_entities(
        self,
        outputs: Any,
        text: Any,
        *,
        is_split_into_words: bool = False,
        delimiter: str = " ",
        threshold: Threshold = None,
        allow_overlaps: bool | None = None,
        allow_gaps: bool | None = None,
    ) -> list[list[dict[str, Any]]]:
        """Turn a model's outputs into one list of entities a row. `text` is what the processor was called with."""
        _, inputs = self._split_inputs(text, is_split_into_words, delimiter)
        lengths = [len(own.spans) for own in inputs]
        if outputs["logits"].shape[-1] != len(self.scheme.labels):
            raise InputError("These outputs are from another model. Call processor.adapt_to(model.config) first.")
        if outputs["logits"].shape[:2] != (len(lengths), max([1, *lengths])):
            raise InputError("These outputs are not from this text. Pass the text and options that the processor got.")
        decoding = self.decoding(threshold, allow_overlaps, allow_gaps)
        splits = [SplitText(own.text, own.spans, [], [range(len(own.spans))]) for own in inputs]
        return [
            [entity.to_dict() for entity in Candidates(split, [found]).result(decoding)]
            for split, found in zip(splits, self.find_candidates(outputs, lengths, decoding.search), strict=True)
        ]

    def find_candidates(self, outputs: Any, lengths: Sequence[int], search: Search) -> list[Found]:
        """Of each row of a model's whole outputs."""
        return self.read_outputs(pick_outputs(outputs, lengths, search), lengths, [search] * len(lengths))

    def adapt_to(self, config: Any) -> Self:
        """From now on, make the labels and glyphs that this model needs. The trainer and the pipeline call it."""
        if list(config.entity_types) != self.entity_types:
            raise InputError(
                f"The model has the entity types {config.entity_types} and the processor {self.entity_types}. "
                "Load both from one checkpoint, or build the model with entity_types=processor.entity_types."
            )
        for name in ("label_scheme", "use_glyphs", "attributes", "relations", "band"):
            setattr(self, name, getattr(config, name))
        return self

    def collate(
        self,
        rows: Sequence[Row],
        labels: Sequence[np.ndarray] | None = None,
        return_tensors: str | None = "pt",
        gold: Gold = None,
    ) -> BatchFeature:
        """Pad rows of words, and their labels, into a model's inputs."""
        data = self.arrays(rows, labels, gold)
        if return_tensors is None:
            return BatchFeature({name: array.tolist() for name, array in data.items()})
        return BatchFeature(data, tensor_type=return_tensors)

    def _split_inputs(self, text: Any, is_split_into_words: bool, delimiter: str) -> tuple[bool, list[Words]]:
        single = is_single_input(text, is_split_into_words)
        items = [text] if single else list(text)
        if not items:
            raise InputError("The processor needs at least one text.")
        return single, [
            given_words(*join_words(own, delimiter)) if is_split_into_words else self.split(own) for own in items
        ]

    def _encode_gold(
        self, text: str, words: list[Span], entities: Iterable[Mapping[str, Any]]
    ) -> tuple[np.ndarray, Taught]:
        exact, inexact = locate_entities(given := read_entities(entities, text), words)
        if unknown := {entity.label for entity in exact} - set(self.entity_types):
            raise InputError(f"The entity types {sorted(unknown)} are not among the processor's: {self.entity_types}.")
        if count := len(inexact) + len(self.scheme.partition(exact)[1]):
            warnings.warn(
                f"The labels leave out {count} entities of a text: they start or end inside a word, or "
                f"{self.scheme.limit}.",
                stacklevel=2,
            )
        return self.scheme.encode(len(words), exact, inexact), Taught(
            exact, *hold_entities(given, words, [range(len(words))])
        )


def hub_arguments_of(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: arguments[name] for name in HUB_ARGUMENTS if arguments.get(name) is not None}


def _renew_code(folder: Path) -> None:
    """Saving a processor replaces the code that it shares with the folder's model, so the rest must follow."""
    ours = Path(__file__).parent
    for entry in (own for own in ours.glob("modeling_*.py") if (folder / own.name).exists()):
        for name in (entry.name, *(Path(file).name for file in get_relative_import_files(entry))):
            _replace_file(folder / name, (ours / name).read_bytes())


def _replace_file(path: Path, content: bytes) -> None:
    path.unlink(missing_ok=True)  # it may be a link into the Hub's cache
    path.write_bytes(content)


def _needed_file(name_or_path: Any, name: str, arguments: Mapping[str, Any]) -> str:
    path = cached_file(name_or_path, name, _raise_exceptions_for_missing_entries=False, **hub_arguments_of(arguments))
    if path is None:
        raise InputError(f"{name_or_path} lacks its {name}. Copy or download it again.")
    return path


def _with_float_glyphs(features: Features) -> Features:
    return features | {name: features[name].astype(np.float32) / 255 for name in features.keys() & {"glyphs"}}
