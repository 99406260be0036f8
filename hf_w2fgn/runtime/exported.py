"""An export: the tagger over ONNX Runtime. It needs no torch and no transformers, and each export carries a copy."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from ..core.batches import Budget, Features
from ..core.decoding import Search
from ..core.errors import InputError, check_count
from ..core.preprocessing import FONT_NAME, Preprocessor
from ..core.tagger import Tagger
from ..core.versions import upgrade_settings

EXPORT_VERSION = 2  # its processor has the checkpoint format 4
SETTINGS_NAME, GRAPH_NAME, TOKENIZER_NAME = "export.json", "model.onnx", "tokenizer.json"

BATCH_PIECES = 512
BATCH_CELLS = 1 << 15  # the graph holds a batch's whole grid


def find_export(path: str | os.PathLike[str]) -> Path | None:
    """The folder of an export's data, from the export, its package or that folder itself."""
    patterns = (SETTINGS_NAME, f"model/{SETTINGS_NAME}", f"*/model/{SETTINGS_NAME}")
    if not Path(path).is_dir() or Path(path, "config.json").exists():
        return None
    found = [own.parent for pattern in patterns for own in Path(path).glob(pattern)]
    if found[1:]:
        raise InputError(f"{path} holds {len(found)} exports. Name one, such as {found[0].parent}.")
    return found[0] if found else None


def open_session(graph: str | bytes, threads: int | None = None) -> Any:
    try:
        import onnxruntime
    except ImportError:
        raise InputError("This needs ONNX Runtime. Install it with: pip install onnxruntime") from None

    options = onnxruntime.SessionOptions()
    inherited = os.environ.get("OMP_NUM_THREADS", "")  # launchers set it, and torch obeys it
    options.intra_op_num_threads = threads or (int(inherited) if inherited.isdecimal() else 0)
    options.add_session_config_entry("session.force_spinning_stop", "1")  # other work needs the cores next
    options.log_severity_level = 3  # errors only: it warns of each constant that it removes
    slower = ["SkipLayerNormFusion"]  # than the two steps that it replaces
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"], disabled_optimizers=slower)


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
        return {"input_ids": [self._tokenizer.encode(own, add_special_tokens=add_special_tokens).ids for own in text]}

    def convert_ids_to_tokens(self, index: int) -> str | None:
        return self._tokenizer.id_to_token(index)


class GraphTagger(Tagger):
    """The tagger over a session of ONNX Runtime."""

    def __init__(self, processor: Preprocessor, session: Any, batch_size: int | None = None) -> None:
        self.session = session
        self._inputs = [own.name for own in session.get_inputs()]
        self._outputs = [own.name for own in session.get_outputs()]
        super().__init__(processor, self._run, batch_size)

    @property
    def budget(self) -> Budget:
        return Budget(BATCH_PIECES, BATCH_CELLS * len(self.processor.scheme.labels))

    def _run(self, arrays: Features, search: Search) -> Features:
        length = arrays["word_mask"].shape[1]
        given = arrays | {
            "gaps": np.array([search.gaps]),
            "margin": np.array([search.margin], np.float32),
            "max_length": np.array([min(search.max_length or length, length)], np.int64),
        }
        return dict(
            zip(self._outputs, self.session.run(None, {name: given[name] for name in self._inputs}), strict=True)
        )


class ExportedPipeline(GraphTagger):
    """Called as the pipeline is. `threads` defaults to OMP_NUM_THREADS, or else to one for each core."""

    def __init__(
        self, folder: str | os.PathLike[str], batch_size: int | None = None, threads: int | None = None
    ) -> None:
        self.folder, self._threads = (
            Path(folder).resolve(),
            None if threads is None else check_count("threads", threads),
        )
        self.settings = read_settings(self.folder)
        font = self.folder / FONT_NAME if self.settings["processor"]["use_glyphs"] else None
        try:
            tokenizer = PlainTokenizer(self.folder / TOKENIZER_NAME, **self.settings["tokenizer"])
            session = open_session(str(self.folder / GRAPH_NAME), self._threads)
        except InputError:
            raise
        except Exception as error:  # neither library has a class for its errors
            raise InputError(f"The export in {folder} is damaged ({error!s:.200}). Copy it again.") from error
        super().__init__(Preprocessor(tokenizer, font=font, **self.settings["processor"]), session, batch_size)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.folder, self._batch_size, self._threads)


def read_settings(folder: Path) -> dict[str, Any]:
    try:
        settings = json.loads((folder / SETTINGS_NAME).read_bytes())
        if (version := settings["export_version"]) <= EXPORT_VERSION:
            sizes = settings["sizes"].items()
            cut = [
                name for name, size in sizes if not (folder / name).is_file() or (folder / name).stat().st_size != size
            ]
    except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(f"{folder / SETTINGS_NAME} is damaged ({error!s:.200}). Copy the export again.") from error
    if version > EXPORT_VERSION:
        raise InputError(
            f"This export has format version {version}, and this release of hf_w2fgn reads up to {EXPORT_VERSION}. "
            "Upgrade hf_w2fgn, or install the export with pip."
        )
    if cut:
        raise InputError(f"{folder / cut[0]} is missing or cut short. Copy the export again.")
    return settings | {"export_version": EXPORT_VERSION, "processor": upgrade_settings(settings["processor"])}
