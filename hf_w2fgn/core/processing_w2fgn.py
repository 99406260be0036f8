"""The processor: text in and tensors out, logits in and entities out."""

import copy
import json
import os
import shutil
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from transformers import AutoTokenizer, BatchFeature, PreTrainedConfig, PreTrainedTokenizerBase, ProcessorMixin
from transformers.dynamic_module_utils import get_relative_import_files
from transformers.utils import PROCESSOR_NAME, cached_file

from .decoding_candidates import Candidates, Found, SplitText
from .decoding_options import Search, Threshold
from .decoding_outputs import pick_outputs
from .documents import read_documents, read_entities, types_in
from .entities import locate_entities, locate_entity
from .errors import InputError, check_choice
from .modeling_encoders import load_encoder_config, position_limit
from .processing_arrays import FONT_NAME, Gold, Preprocessor, Taught
from .processing_learning import learn_word_rule
from .saving import PrivateByDefault
from .scheme_relations import hold_entities
from .text_batches import Features, Row, count_pieces
from .text_layout import LAYOUT_FIXES, Words, given_words
from .text_streams import is_single_input
from .text_windows import choose_window
from .text_words import WORD_RULES, Span, join_words, split_words
from .versions import FORMAT_VERSION, upgrade_settings

EARLIER_CODE = "earlier_code"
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
        check_choice("word_rule", word_rule, WORD_RULES)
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

    def save_pretrained(self, save_directory: str | os.PathLike[str], *args: Any, **kwargs: Any) -> Any:
        """A checkpoint's code may have been edited, so it stays. That of an older format is set aside and renewed."""
        folder = Path(save_directory)
        stored = json.loads(path.read_bytes()) if (path := folder / PROCESSOR_NAME).is_file() else {}
        has_code = "auto_map" in stored and (folder / Path(__file__).name).exists()
        if has_code and stored.get("format_version") != FORMAT_VERSION:
            _set_code_aside(folder)
        elif has_code and type(self).__module__ == __name__:
            settings_only: Any = copy.copy(self)
            settings_only._auto_class, settings_only.auto_map = None, stored["auto_map"]
            return super(W2FGNProcessor, settings_only).save_pretrained(save_directory, *args, **kwargs)
        return super().save_pretrained(save_directory, *args, **kwargs)

    def to_json_file(self, json_file_path: str | os.PathLike[str]) -> None:
        # `save_pretrained` calls this at the one point where a new file is also pushed.
        super().to_json_file(json_file_path)
        if self._auto_class is not None:
            _renew_code(Path(json_file_path).parent)
        if self.use_glyphs:
            _replace_file(Path(json_file_path).with_name(FONT_NAME), self.renderer.font_bytes)

    @property
    def model_input_names(self) -> list[str]:
        return list(self.features([[]], drawn=False)[0])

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

        Given words are taken as they are, and offsets then count in `delimiter.join(words)`. Without
        `padding` the rows are lists for `W2FGNCollator`, and so are those of a record or a batch from `datasets.map`.
        """
        if isinstance(text, Mapping) and entities is None:
            return self._encode_records(text)
        if padding not in (True, False, "longest"):
            raise InputError(f'padding must be True, "longest" or False, not {padding!r}.')
        single, inputs = self._split_inputs(text, is_split_into_words, delimiter)
        rows = self.tokenize([words.forms for words in inputs])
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
                self._encode_gold(item.text, item.spans, given) for item, given in zip(inputs, entities, strict=True)
            ]
            labels, gold = [row_labels for row_labels, _ in encoded], [row_gold for _, row_gold in encoded]
        if padding:
            return self.collate(rows, labels, return_tensors, gold)
        return BatchFeature(self._unpadded(self.features(rows, labels, gold, drawn=False)))

    def word_offsets(self, text: str) -> list[Span]:
        """The start and the end of each word that `word_mask` counts."""
        return self.split(text).spans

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
        """Turn a model's outputs, or the `predictions` of transformers' Trainer, into one list of entities a row.

        `text` is what the processor was called with.
        """
        _, inputs = self._split_inputs(text, is_split_into_words, delimiter)
        lengths, decoding = [len(words.spans) for words in inputs], self.decoding(threshold, allow_overlaps, allow_gaps)
        found: list[Found] = []
        mismatch = "These outputs are not from this text. Pass the text and options that the processor got, in order."
        for batch in map(self._named_outputs, outputs if isinstance(outputs, list) else [outputs]):
            shape = batch["logits"].shape
            of_batch = lengths[len(found) : len(found) + shape[0]]
            if shape[:2] != (len(of_batch), max([1, *of_batch])):
                raise InputError(mismatch)
            found += self.find_candidates(batch, of_batch, decoding.search)
        if len(found) != len(inputs):
            raise InputError(mismatch)
        splits = [SplitText(words.text, words.spans, [], [range(len(words.spans))]) for words in inputs]
        return [
            [entity.to_dict() for entity in Candidates(split, [candidates]).result(decoding)]
            for split, candidates in zip(splits, found, strict=True)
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

    def _encode_records(self, records: Mapping[str, Any]) -> BatchFeature:
        """One record, or several as a mapping of columns."""
        if "text" not in records:
            raise InputError('A record needs "text", and "entities" to give labels, as load_corpus gives them.')
        single = isinstance(records["text"], str)
        names = [name for name in ("text", "entities", "annotated_types") if name in records]
        rows = zip(*([records[name]] if single else records[name] for name in names), strict=True)
        documents = list(read_documents(dict(zip(names, row, strict=True)) for row in rows))
        for document in documents if "entities" in names else ():
            types = self.entity_types if document.annotated_types is None else document.annotated_types
            if not document.annotated or {*self.entity_types} - {*types}:
                raise InputError(
                    "A record's entities are missing, or incomplete by its annotated_types, and labels would teach "
                    "that it has no others. Leave it out, or use W2FGNTrainer, which learns from incomplete labels."
                )
        entities = [document.entities for document in documents] if "entities" in names else None
        columns = self([document.text for document in documents], entities, padding=False)
        return BatchFeature({name: rows[0] for name, rows in columns.items()}) if single else columns

    def _unpadded(self, rows: Sequence[Features]) -> dict[str, list[Any]]:
        """Only an empty axis gets padding, since a list with no entry has neither a type nor further axes."""
        filled = [self.pad_features([row]) for row in rows]
        columns = {name: [row[name][0].tolist() for row in filled] for name in rows[0]}
        return columns | ({"glyphs": [row["glyphs"].tolist() or [""] for row in rows]} if self.use_glyphs else {})

    def _named_outputs(self, outputs: Any) -> Any:
        """Trainer gives a batch's outputs as arrays, in order and without their names."""
        if not isinstance(outputs, Mapping):
            names = ["logits", *["transitions"] * self.scheme.is_flat, *["attribute_logits"] * bool(self.attributes)]
            names += ["relation_states", "relation_weights"] * bool(self.relations)
            arrays = outputs if isinstance(outputs, tuple) else (outputs,)
            outputs = dict(zip(names, map(torch.as_tensor, arrays), strict=True)) if len(arrays) == len(names) else {}
        if "logits" not in outputs or outputs["logits"].shape[-1] != len(self.scheme.labels):
            raise InputError("These outputs are from another model. Call processor.adapt_to(model.config) first.")
        return outputs

    def _split_inputs(self, text: Any, is_split_into_words: bool, delimiter: str) -> tuple[bool, list[Words]]:
        single = is_single_input(text, is_split_into_words)
        items = [text] if single else list(text)
        if not items:
            raise InputError("The processor needs at least one text.")
        return single, [
            given_words(*join_words(text, delimiter)) if is_split_into_words else self.split(text) for text in items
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
        if beyond := [entity for entity in exact if not self.band.holds_entity(entity)]:
            warnings.warn(
                f"The model cannot learn {len(beyond)} entities of a text, which are longer than its max_entity_length "
                "or have a wider gap than its max_entity_gap. Raise those in its config.",
                stacklevel=2,
            )
        return self.scheme.encode(len(words), exact, inexact), Taught(
            exact, *hold_entities(given, words, [range(len(words))])
        )


def hub_arguments_of(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: arguments[name] for name in HUB_ARGUMENTS if arguments.get(name) is not None}


def _set_code_aside(folder: Path) -> None:
    (folder / EARLIER_CODE).mkdir(exist_ok=True)
    for path in folder.glob("*.py"):
        if not (kept := folder / EARLIER_CODE / path.name).exists():
            shutil.copyfile(path, kept)
    warnings.warn(
        f"The checkpoint's code is too old to read these settings, so it is renewed. If you had edited it, your files "
        f"are in its folder {EARLIER_CODE}.",
        stacklevel=3,
    )


def _renew_code(folder: Path) -> None:
    """Saving a processor replaces the code that it shares with the folder's model, so the rest must follow."""
    ours = Path(__file__).parent
    entries = [str(path) for path in ours.glob("modeling_*.py") if (folder / path.name).exists()]
    for name in {Path(file).name for entry in entries for file in (entry, *get_relative_import_files(entry))}:
        _replace_file(folder / name, (ours / name).read_bytes())


def _replace_file(path: Path, content: bytes) -> None:
    path.unlink(missing_ok=True)  # it may be a link into the Hub's cache
    path.write_bytes(content)


def _needed_file(name_or_path: Any, name: str, arguments: Mapping[str, Any]) -> str:
    try:
        return str(cached_file(name_or_path, name, **hub_arguments_of(arguments)))
    except OSError as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{name_or_path} lacks its {name}. Copy or download it again. ({cause})") from error
