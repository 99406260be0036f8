"""The model card. It holds no training text and no local path, since either may be private."""

import json
import os
import re
import textwrap
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from huggingface_hub import EvalResult, ModelCard, ModelCardData
from transformers import PreTrainedConfig

from ..core.decoding_options import Decoding
from ..core.scheme_choice import SCHEMES
from ..scoring.metrics import MEASURES
from ..view.markdown import escape, other_heads

CARD_NAME = "README.md"
MARK = "<!-- hf_w2fgn rewrites this card with each save. Remove this line to keep your edits. -->"

# How transformers describes a model in the blank card that it adds to a repository that has none.
_BLANK = "This model card has been automatically generated."

_PAPERS = {"W2NER": "https://arxiv.org/abs/2112.10070", "FGN": "https://arxiv.org/abs/2001.05272"}
_LIMITS = {
    "grid": "Two entities with the same first and last word cannot have two types.",
    "bmes": "It cannot find an entity that overlaps another or has a gap.",
}

_PAGE = """\
---
{metadata}
---
{mark}

# {title}

{about} It was made with `hf_w2fgn`.

Entity types: {types}.{others}

## Use

It needs transformers, torch and Pillow.{where}

```python
from transformers import pipeline

ner = pipeline("token-classification", model={name}, trust_remote_code=True)
print(ner("Replace this with your own text."))
```

Each entity has its type, a score and character offsets, with one pair in `spans` for each fragment. With the
`hf_w2fgn` package, `load_pipeline({name})` does the same and runs no code from the checkpoint.

## Scores

{scores}

{training}## Settings

{settings}

## Limits

- {limit}
- An entity starts and ends at word boundaries. Long text is read in overlapping windows.
- An entity's score is a calibrated probability only if validation data tuned it, and only on text like that data.
- All scores are from one run.
- Text unlike the training data may be tagged far worse. Check the model on your own before you rely on it.
- Weights can memorise parts of their training data.
"""


def model_card(
    config: PreTrainedConfig,
    repo_id: str | None = None,
    *,
    scores: Mapping[str, Mapping[str, Any]] | None = None,
    settings: Mapping[str, Any] | None = None,
    title: str | None = None,
    dataset: str | None = None,
    facts: Mapping[str, str | None] | None = None,
    command: str | None = None,
    decoding: Decoding | None = None,
    chosen: str = "",
    **metadata: Any,
) -> str:
    """`scores` holds what `score_entities` gave for each split. `metadata` are `ModelCardData`'s fields.

    `facts` are lines about the training. `decoding` says whether the training data had overlaps and gaps.
    `chosen` is what the validation data chose, such as "the threshold".
    """
    title = title or repo_id or f"{config.model_name} named-entity model"
    scores, caveats = scores or {}, {"validation": f"which chose {chosen} and so is not held out"} if chosen else {}
    results = [
        EvalResult(
            task_type="token-classification",
            dataset_type=next(iter(metadata.get("datasets") or []), "custom"),
            dataset_name=dataset or "Custom corpus",
            dataset_split=split,
            metric_type=measure,
            metric_name=f"{measure} on the {split} data, {caveats[split]}" if split in caveats else None,
            metric_value=round(result[measure], 4),
        )
        for split, result in scores.items()
        for measure in MEASURES
    ]
    metadata.setdefault("base_model", config.encoder_name)
    metadata["tags"] = sorted({"named-entity-recognition", config.model_name.lower(), *metadata.get("tags", ())})
    data = ModelCardData(
        **metadata,
        library_name="transformers",
        pipeline_tag="token-classification",
        model_name=title if results else None,
        eval_results=results or None,
    )
    settings = {name: getattr(config, name) for name in config.settings()} | dict(settings or {})
    return _PAGE.format(
        metadata=data.to_yaml(),
        mark=MARK,
        title=escape(title),
        about=_about(config, decoding),
        others=other_heads(config.attributes, config.relations),
        types=", ".join(map(escape, config.entity_types)),
        where="" if repo_id else " Run this in the model's folder, or put its path or its Hub id in place of the dot.",
        name=json.dumps(repo_id or "."),
        scores="\n\n".join(_scores(split, scores[split], caveats.get(split)) for split in scores)
        or "None were recorded.",
        training=_training({"Encoder": config.encoder_name, "Corpus": dataset, **(facts or {})}, command),
        settings=_table(["Setting", "Value"], ([f"`{k}`", f"`{v}`"] for k, v in settings.items() if v is not None)),
        limit=_LIMITS[config.label_scheme] + _band_limit(config),
    )


def fill_blank_card(folder: str | os.PathLike[str], config: PreTrainedConfig, repo_id: str) -> None:
    """Replace the blank card of a push. One that the repository already has stays."""
    path = Path(folder, CARD_NAME)
    if path.exists() and _BLANK in (text := path.read_text(encoding="utf-8")):
        path.write_text(model_card(config, repo_id, tags=ModelCard(text).data.get("tags") or ()), encoding="utf-8")


def hub_id(name_or_path: str | os.PathLike[str]) -> str | None:
    """None for a folder, whose path may be private."""
    name = str(name_or_path)
    return name if re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name) and not Path(name).exists() else None


def _about(config: PreTrainedConfig, decoding: Decoding | None) -> str:
    name = config.model_name
    model = f"[{name}]({_PAPERS[name]}) model" if name in _PAPERS else f"{name} on a pretrained encoder"
    if SCHEMES[config.label_scheme].is_flat:
        decoding = Decoding(allow_overlaps=False, allow_gaps=False)
    if decoding is None:
        return f"This is a {model}."
    *kinds, last = ["flat", *["nested"] * decoding.allow_overlaps, *["discontinuous"] * decoding.allow_gaps]
    listed = f"{', '.join(kinds)} and {last}" if kinds else last
    return f"This is {'an' if name == 'FGN' else 'a'} {model}, trained to find {listed} entities."


def _band_limit(config: PreTrainedConfig) -> str:
    longest = getattr(config, "use_band", False) and config.max_entity_length
    return f"\n- It finds no entity of more than {longest} words, gaps included." if longest else ""


def _training(facts: Mapping[str, str | None], command: str | None) -> str:
    parts = ["\n".join(f"- {name}: {escape(value, keep='.,:;()')}" for name, value in facts.items() if value)]
    if command:  # indented, since no text can end such a block as it can a fenced one
        parts += ["The command, with capitals in place of paths:", textwrap.indent(command, "    ")]
    return "\n\n".join(["## Training", *filter(None, parts), ""]) if any(parts) else ""


def _scores(split: str, result: Mapping[str, Any], caveat: str | None) -> str:
    data = f"the {escape(split)} data" + (f", {caveat}" if caveat else "")
    parts = [f"Exact matches on {data}:", _score_table("Type", result, "Gold entities")]
    if "f1_interval" in result:
        low, high = result["f1_interval"]
        parts.append(f"The 95% bootstrap interval of F1 over documents is {100 * low:.2f} to {100 * high:.2f}.")
    if result.get("attributes"):
        rows = ((escape(name), row) for name, row in result["attributes"].items())
        parts += ["Attributes, on the entities that match:", _rows_table("Attribute", rows, "Gold attributes")]
    if "relations" in result:
        parts.append("A relation is right if its type, its direction and both its entities are:")
        parts.append(_score_table("Relation", result["relations"], "Gold relations"))
    return "\n\n".join(parts)


def _score_table(head: str, result: Mapping[str, Any], gold: str) -> str:
    rows = [("**All**", result), *((escape(label), row) for label, row in result["by_type"].items())]
    kinds = {f"*{kind}*": row for kind, row in result.get("by_kind", {}).items() if row["gold"]}
    rows += kinds.items() if len(kinds) > 1 else []
    return _rows_table(head, rows, gold)


def _rows_table(head: str, rows: Iterable[tuple[str, Mapping[str, Any]]], gold: str) -> str:
    return _table(
        [head, "Precision", "Recall", "F1", gold],
        ([label, *(f"{100 * row[name]:.2f}" for name in MEASURES), str(row["gold"])] for label, row in rows),
    )


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
