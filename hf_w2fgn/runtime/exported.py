"""An export: the tagger over ONNX Runtime. It needs no torch and no transformers, and each export carries a copy."""

import json
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..core.decoding_options import Search
from ..core.errors import InputError, check_count
from ..core.processing_arrays import FONT_NAME, Preprocessor
from ..core.scheme_band import Band
from ..core.tagger import Tagger
from ..core.text_batches import TINY_BUDGET, Budget, Features
from ..core.versions import SETTINGS, upgrade_export, upgrade_settings
from .sessions import open_session

SETTINGS_NAME, GRAPH_NAME, TOKENIZER_NAME = "export.json", "model.onnx", "tokenizer.json"
WEIGHTS_NAME = f"{GRAPH_NAME}.data"  # only where the graph, which cannot pass 2 GB, does not hold them

KEYS = ("export_version", "architecture", "quantize", "band", "tokenizer", "processor", "sizes")
TOKENIZER_KEYS = ("unk_token_id", "pad_token_id")

TINY = "tiny"  # in the metadata of a tiny student's graph
BATCH_PIECES = 512
BATCH_CELLS = 1 << 15  # of the square grids, since a graph is not tiled


def find_export(path: str | os.PathLike[str]) -> Path | None:
    """The folder of an export's data, from the export, its package or that folder itself."""
    patterns = (SETTINGS_NAME, f"model/{SETTINGS_NAME}", f"*/model/{SETTINGS_NAME}")
    if not Path(path).is_dir() or Path(path, "config.json").exists():
        return None
    found = [file.parent for pattern in patterns for file in Path(path).glob(pattern)]
    if found[1:]:
        raise InputError(f"{path} holds {len(found)} exports. Name one, such as {found[0].parent}.")
    return found[0] if found else None


class PlainTokenizer:
    """What the tagger asks of transformers' tokenizers, from the tokenizers library alone."""

    def __init__(self, path: Path, unk_token_id: int | None, pad_token_id: int | None) -> None:
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_file(str(path))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True  # a literal "[SEP]" is text
        self.unk_token_id, self.pad_token_id = unk_token_id, pad_token_id
        self.all_special_ids: list[int] = []

    def __len__(self) -> int:
        return self._tokenizer.get_vocab_size()

    def __call__(self, text: str | list[str], add_special_tokens: bool = True, **_: object) -> dict[str, Any]:
        if isinstance(text, str):
            encoding = self._tokenizer.encode(text, add_special_tokens=add_special_tokens)
            return {"input_ids": encoding.ids, "special_tokens_mask": encoding.special_tokens_mask}
        return {
            "input_ids": [self._tokenizer.encode(string, add_special_tokens=add_special_tokens).ids for string in text]
        }

    def convert_ids_to_tokens(self, index: int) -> str | None:
        return self._tokenizer.id_to_token(index)


class GraphTagger(Tagger):
    """The tagger over a session of ONNX Runtime."""

    def __init__(self, processor: Preprocessor, session: Any, batch_size: int | None = None) -> None:
        # With a method of its own it would refer to itself, and keep the session until the next garbage collection.
        super().__init__(processor, partial(_run, session), batch_size)
        self.session = session

    @property
    def budget(self) -> Budget:
        is_tiny = TINY in self.session.get_modelmeta().custom_metadata_map
        return Budget(TINY_BUDGET.pieces if is_tiny else BATCH_PIECES, BATCH_CELLS * len(self.processor.scheme.labels))


def _run(session: Any, arrays: Features, search: Search) -> Features:
    length = arrays["word_mask"].shape[1]
    given = arrays | {
        "gaps": np.array([search.gaps]),
        "margin": np.array([search.margin], np.float32),
        "max_length": np.array([min(search.max_length, length)], np.int64),
    }
    outputs = session.run(None, {node.name: given[node.name] for node in session.get_inputs()})
    return {node.name: output for node, output in zip(session.get_outputs(), outputs, strict=True)}


class ExportedPipeline(GraphTagger):
    """Called as the pipeline is. `threads` defaults to OMP_NUM_THREADS, or else to one for each core it may use."""

    def __init__(
        self, folder: str | os.PathLike[str], batch_size: int | None = None, threads: int | None = None
    ) -> None:
        self.folder, self._threads = (
            Path(folder).resolve(),
            None if threads is None else check_count("threads", threads),
        )
        self.settings = read_settings(self.folder)
        processor = read_processor(self.folder)
        weights = self.folder / WEIGHTS_NAME if WEIGHTS_NAME in self.settings["sizes"] else None
        with _naming_damage(folder):
            session = open_session(str(self.folder / GRAPH_NAME), self._threads, weights)
        super().__init__(processor, session, batch_size)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.folder, self.batch_size, self._threads)


def read_processor(folder: Path) -> Preprocessor:
    settings = read_settings(folder)
    font = folder / FONT_NAME if settings["processor"]["use_glyphs"] else None
    with _naming_damage(folder):
        tokenizer = PlainTokenizer(folder / TOKENIZER_NAME, **settings["tokenizer"])
        processor = Preprocessor(tokenizer, font=font, **settings["processor"])
    processor.band = Band(**settings["band"])
    return processor


@contextmanager
def _naming_damage(folder: object) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # neither library has a class for its errors
        raise InputError(f"The export in {folder} is damaged ({error!s:.200}). Copy it again.") from error


def read_settings(folder: Path) -> dict[str, Any]:
    path = folder / SETTINGS_NAME
    try:
        settings = _checked(json.loads(path.read_bytes()), folder)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (OSError, ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is damaged ({error!s:.200}). Copy the export again.") from error
    for name, size in settings["sizes"].items():
        if not (folder / name).is_file() or (folder / name).stat().st_size != size:
            raise InputError(f"{folder / name} is missing or cut short. Copy the export again.")
    return settings


def _checked(settings: Any, folder: Path) -> dict[str, Any]:
    _require(settings, ["export_version"], "the file")
    settings = upgrade_export(settings)
    _check_keys(settings, KEYS, "the file")
    _check_keys(settings["band"], Band._fields, '"band"')
    for name, words in settings["band"].items():
        check_count(name, words, minimum=0)
    _check_keys(settings["tokenizer"], TOKENIZER_KEYS, '"tokenizer"')
    for name, index in settings["tokenizer"].items():
        if index is not None:
            check_count(name, index, minimum=0)
    _require(settings["processor"], ["format_version"], '"processor"')
    processor = upgrade_settings(settings["processor"])
    _check_keys(processor, SETTINGS, '"processor"')
    sized = [GRAPH_NAME, *(name for name in (WEIGHTS_NAME, FONT_NAME) if (folder / name).exists())]
    _require(settings["sizes"], sized, '"sizes"')
    return settings | {"processor": processor}


def _check_keys(values: Any, keys: Collection[str], where: str) -> None:
    if isinstance(values, dict) and (unknown := [name for name in values if name not in keys]):
        raise InputError(f"{where} has the unknown key {unknown[0]!r:.80}. Its keys are {', '.join(keys)}.")
    _require(values, keys, where)


def _require(values: Any, keys: Collection[str], where: str) -> None:
    if missing := [name for name in keys if not isinstance(values, dict) or name not in values]:
        raise InputError(f"{where} lacks the key {missing[0]!r}. Restore it, or copy the export again to a new folder.")
