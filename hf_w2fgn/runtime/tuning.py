"""Calibrating a trained model's scores and setting its thresholds, without training."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

from ..core.decoding_options import STORED, Aim, Decoding, Threshold, read_switch
from ..core.errors import InputError
from ..core.text_streams import character_bar
from ..corpus.loading import read_corpus
from ..files import check_output, locked, write_file, writing
from ..scoring.annotated import report_unscored, scored_gold
from ..scoring.coverage import report_coverage
from ..scoring.thresholds import tune_decoding
from .exported import SETTINGS_NAME, ExportedPipeline
from .loading import load_pipeline
from .model_files import CHECKPOINT_DATA, model_files

CODE = ("*.py", "config.json", "processor_config.json")  # with the files that name it, and say which format it reads
CARD_NAME = "README.md"
CARD_HEADING = "\n## Tuning\n"


def tune_model(
    model: str | os.PathLike[str],
    dev: Any,
    output_dir: str | os.PathLike[str],
    *,
    min_recall: float | None = None,
    min_precision: float | None = None,
    by_type: bool = False,
    allow_overlaps: bool | None = None,
    allow_gaps: bool | None = None,
    **loading: Any,
) -> dict[str, Any]:
    """Tune a checkpoint or an export on `dev`, a corpus as `load_corpus` takes it, and save it if the aim is `met`.

    `output_dir` is new, empty, or the model's own folder. `loading` are arguments of `load_pipeline`.
    """
    aim, gold = Aim(min_recall, min_precision, by_type), read_corpus(dev)
    report_unscored(gold, "the dev data")
    gold = scored_gold(gold)
    if not any(document.entities for document in gold):
        raise InputError("The dev data has no entities to score, so nothing can be tuned on it.")
    if loading.get("quantize") or loading.get("dtype"):
        raise InputError(
            "A model is tuned in the precision that it is saved in. For int8, export it and tune the export."
        )
    with locked(output := _output(model, output_dir)):
        ner = load_pipeline(model, **loading)
        decoding = ner.processor.decoding(allow_overlaps=allow_overlaps)
        if allow_gaps is not None and not ner.processor.scheme.is_flat:
            decoding = decoding._replace(allow_gaps=read_switch("allow_gaps", allow_gaps))
        texts = ner.preprocess([document.text for document in gold])
        report_coverage(texts, gold, ner.processor, "dev")
        with character_bar(sum(len(document.text) for document in gold), show=None) as bar:
            decoding, _, result = tune_decoding(ner, texts, gold, decoding, aim, progress=bar.update)
        if not result["met"]:
            result["notes"].append(_why_not(result, aim, decoding))
            return result
        _save(ner, decoding, model, output, loading, _describe(result["scores"]))
    return result


def store_threshold(
    model: str, threshold: Threshold, output_dir: str, allow_overlaps: bool | None, allow_gaps: bool | None
) -> None:
    """The saved model finds what a call with these options does. Its scores stay as they are, and it has no aim."""
    with locked(output := _output(model, output_dir)):
        ner = load_pipeline(model, device="cpu")
        decoding = ner.processor.decoding(threshold, allow_overlaps, allow_gaps)
        if decoding.drop_gaps:
            raise InputError("This model's scores are for entities with gaps. To tune it for none, give dev data.")
        note = "\n`w2fgn tune` stored a threshold. Any scores and thresholds above are from before that.\n"
        _save(ner, decoding._replace(aim=None), model, output, {}, note)


def _output(model: Any, output_dir: Any) -> Path:
    in_place = Path(output_dir).resolve() == Path(model).resolve()
    return Path(output_dir).resolve() if in_place else check_output(output_dir, folder=True)


def _save(ner: Any, decoding: Decoding, model: Any, output: Path, loading: dict[str, Any], note: str) -> None:
    in_place = output == Path(model).resolve()
    ner.processor.store(decoding)
    with writing(output, folder=True) as draft:
        if isinstance(ner, ExportedPipeline):
            card = _save_export(ner, Path(model), draft, in_place=in_place)
        else:
            card = _save_checkpoint(ner, model, draft, loading, in_place=in_place)
        if card:
            text = Path(card).read_text(encoding="utf-8").partition(CARD_HEADING)[0]
            write_file(draft / CARD_NAME, [text, CARD_HEADING, note])


def _why_not(result: dict[str, Any], aim: Aim, decoding: Decoding) -> str:
    measure = str(aim.measure)
    reached = result["scores"][measure] if aim.by_type else max(row[measure] for row in result["table"])
    allows_all = decoding.allow_overlaps and decoding.nested_types is None
    more = "" if allows_all or measure != "recall" else ", or add --allow_overlaps"
    return (
        f"A {measure} of {aim.least:.1%} cannot be met: {reached:.1%} is reached. Nothing was saved. "
        f"Ask for less{more}."
    )


def _save_export(ner: ExportedPipeline, source: Path, draft: Path, *, in_place: bool) -> str | None:
    if not in_place:
        inside = {draft.parent, draft.parent.parent}  # the draft itself, if the output lies in the export
        shutil.copytree(
            source,
            draft,
            dirs_exist_ok=True,
            ignore=lambda at, names: [n for n in names if Path(at, n).resolve() in inside],
        )
    # The export's own code reads this file, so it keeps its version and gets no new key.
    settings, before = json.loads((ner.folder / SETTINGS_NAME).read_bytes()), ner.settings["processor"]
    changed = (
        name for name in STORED if name in settings["processor"] and before[name] != getattr(ner.processor, name)
    )
    settings["processor"] |= {name: getattr(ner.processor, name) for name in changed}
    if before["decoding_rule"] == ner.processor.decoding_rule == "argmax" and before["calibration"] is None:
        settings["processor"]["calibration"] = None  # in the first format, any other means the threshold rule
    write_file(draft / ner.folder.relative_to(source.resolve()) / SETTINGS_NAME, [json.dumps(settings, indent=2)])
    return str(source / CARD_NAME) if (source / CARD_NAME).exists() else None


def _save_checkpoint(ner: Any, source: Any, draft: Path, loading: dict[str, Any], *, in_place: bool) -> str | None:
    """Only the processor is saved anew, so that the weights and any edits to the code stay as they are."""
    from huggingface_hub import snapshot_download

    from ..core.processing_w2fgn import EARLIER_CODE, hub_arguments_of
    from .models import find_card

    card = find_card(source, **(hub := hub_arguments_of(loading)))
    subfolder = hub.pop("subfolder", "")
    # Loading has fetched all but the code.
    root = source if Path(source).is_dir() else snapshot_download(source, allow_patterns="*.py", **hub)
    for name in model_files(folder := Path(root, subfolder), CODE if in_place else (*CODE, *CHECKPOINT_DATA)):
        shutil.copyfile(folder / name, draft / name)
    ner.processor.save_pretrained(draft)
    if (draft / EARLIER_CODE).exists() or not any(draft.glob("modeling_*.py")):  # no code is kept, so all is renewed
        ner.save_pretrained(draft)
    return card


def _describe(scores: dict[str, Any]) -> str:
    return (
        "\n`w2fgn tune` calibrated the scores and set the thresholds. Any scores and thresholds above are from before "
        f"that. On the {scores['gold']} entities that it was tuned on, the model has a precision of "
        f"{scores['precision']:.2%}, a recall of {scores['recall']:.2%} and an F1 of {scores['f1']:.2%}. "
        "They are not held out, so new data will score lower on average.\n"
    )
