"""A checkpoint as a folder that pip installs, and that tags with ONNX Runtime alone."""

import json
import logging
import os
import shutil
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.processing_arrays import FONT_NAME, Preprocessor
from ..core.versions import EXPORT_VERSION, SETTINGS
from ..corpus.loading import read_corpus
from ..files import check_output, locked, writing
from ..runtime.exported import (
    GRAPH_NAME,
    SETTINGS_NAME,
    TOKENIZER_KEYS,
    TOKENIZER_NAME,
    WEIGHTS_NAME,
    ExportedPipeline,
    find_export,
)
from ..runtime.loading import check_quantize, load_checkpoint
from ..runtime.models import find_card
from ..scoring.significance import micro_f1
from .aims import meet_aim, refuse_aim
from .changes import MADE_UP, check_changes
from .check import check_export, made_up_texts, probe_checkpoint
from .graph import check_onnx, trace_network
from .package import SOURCE_CARD_NAME, check_name, export_card, package_files

logger = logging.getLogger(__name__)


def export_model(
    model: str | os.PathLike[str],
    output_dir: str | os.PathLike[str],
    *,
    name: str = "my_ner",
    quantize: str | None = None,
    validation: Any = None,
    **hub_arguments: Any,
) -> dict[str, Any]:
    """Export a checkpoint's folder or Hub id as the Python package `name`, into a new or empty folder.

    Returns its size in `bytes`, and its `error` against the checkpoint. A `validation` corpus, as `load_corpus` takes
    it, adds the export's `f1` and the `checkpoint_f1`. int8 adds the checkpoint's `entities` and how many are
    `lost` and `added`, and the `recall` or `precision` if it is tuned again for one.
    """
    check_name(name)
    check_onnx("Export")
    check_quantize(quantize)
    if find_export(model):
        raise InputError(f"{model} is an export already. Give the checkpoint that it came from.")
    output, gold = check_output(output_dir, folder=True), [] if validation is None else read_corpus(validation)
    texts, report = [document.text for document in gold], dict[str, Any]()
    with locked(output), writing(output, folder=True) as draft:
        ner = load_checkpoint(model, "cpu", "float32", **hub_arguments)
        probes = probe_checkpoint(ner, texts)
        if quantize and not gold:
            refuse_aim(ner.processor)
            texts = made_up_texts(ner.processor.tokenizer, MADE_UP)
        wanted = ner(texts)
        logger.info("Converting the network to ONNX.")
        _write_model(ner, folder := draft / name / "model", quantize)
        del ner
        for file, text in package_files(name, weights_file=(folder / WEIGHTS_NAME).exists()):
            (draft / file).parent.mkdir(parents=True, exist_ok=True)
            (draft / file).write_bytes(text.encode())

        exported = ExportedPipeline(folder)
        report["error"] = check_export(exported, probes)
        found = exported(texts)
        if quantize:
            report |= check_changes(found, wanted, "validation" if gold else "made-up")
            if reached := meet_aim(exported, gold):
                _write_settings(folder, exported.settings, exported.processor)
                report, found = report | reached, exported(texts)
        if gold:
            report |= {"f1": micro_f1(found, gold), "checkpoint_f1": micro_f1(wanted, gold)}
        if card := find_card(model, **hub_arguments):
            shutil.copyfile(card, draft / SOURCE_CARD_NAME)
        (draft / "README.md").write_bytes(export_card(name, exported.settings, report, source_card=bool(card)).encode())
        del exported  # Windows cannot move a file that is open
        return report | {"bytes": sum(path.stat().st_size for path in draft.rglob("*") if path.is_file())}


def _write_model(ner: Any, folder: Path, quantize: str | None) -> None:
    processor, tokenizer = ner.processor, ner.processor.tokenizer
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise InputError(f"{type(tokenizer).__name__} runs in transformers alone, so this model cannot be exported.")
    folder.mkdir(parents=True)
    (folder / TOKENIZER_NAME).write_bytes(tokenizer.backend_tokenizer.to_str().encode())
    if processor.use_glyphs:
        (folder / FONT_NAME).write_bytes(processor.renderer.font_bytes)
    trace_network(ner.model, int8=quantize is not None).save(folder / GRAPH_NAME)  # with its weights, if they fit
    for weights in folder.glob(WEIGHTS_NAME):
        shutil.copymode(folder / TOKENIZER_NAME, weights)
    settings = {
        "export_version": EXPORT_VERSION,
        "architecture": ner.model.config.model_type,
        "quantize": quantize,
        "band": processor.band._asdict(),  # the graph has it built in. This is for counting the gold entities beyond it
        "tokenizer": {name: getattr(tokenizer, name) for name in TOKENIZER_KEYS},
        # Not the tokenizer's, which git may give other line ends.
        "sizes": {path.name: path.stat().st_size for path in sorted(folder.iterdir()) if path.name != TOKENIZER_NAME},
    }
    _write_settings(folder, settings, processor)


def _write_settings(folder: Path, settings: dict[str, Any], processor: Preprocessor) -> None:
    settings = settings | {"processor": {name: getattr(processor, name) for name in SETTINGS}}
    (folder / SETTINGS_NAME).write_bytes(json.dumps(settings, indent=2).encode())
