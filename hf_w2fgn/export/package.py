"""The files that make an export a Python package of its own."""

import ast
import keyword
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from .. import __version__
from ..core.errors import InputError
from ..core.processing_arrays import FONT_NAME
from ..view.markdown import escape, other_heads

PACKAGE = Path(__file__).parent.parent
# The graph has ONNX's format 10, and onnxruntime 1.18, the first to read that, breaks beside numpy 2.
# An older regex splits Indic conjuncts otherwise. tokenizers 1.0 has another interface.
NEEDS = {
    "numpy": ">=1.23.2",
    "onnxruntime": ">=1.19,<2",
    "pillow": ">=9.2",
    "psutil": ">=5.9.4",
    "regex": ">=2024.11.6",
    "tokenizers": ">=0.22,<1",
    "tqdm": ">=4.64",
}
NEEDS_OF_WEIGHTS_FILE = {"onnxruntime": ">=1.24,<2"}  # the first that takes that file from memory
SOURCE_CARD_NAME = "CHECKPOINT.md"

_INIT = '''\
"""A named-entity model. `load()` gives a function from a text to its entities."""

import hashlib
from functools import partial
from pathlib import Path
from typing import Any

from .jobs.batch_tagger import BatchTagger, Model
from .runtime.exported import ExportedPipeline, read_processor

_FOLDER = Path(__file__).with_name("model")


def load(*, batch_size: int | None = None, threads: int | None = None) -> ExportedPipeline:
    return ExportedPipeline(_FOLDER, batch_size, threads)


def tag_batches(*, batch_size: int | None = None, threads: int | None = None, **options: Any) -> BatchTagger:
    """A picklable function from Arrow batches of texts to a row for each entity, for Spark, Ray Data and `datasets`.

    It needs pyarrow. `options` are `text_column`, `id_column`, `input_schema`, `context`, and those of a call.
    """
    digest = hashlib.sha256()
    for path in sorted(_FOLDER.iterdir()):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    model = Model(partial(load, batch_size=batch_size, threads=threads), f"{batch_size} {threads} {digest.hexdigest()}")
    return BatchTagger(model, read_processor(_FOLDER), **options)
'''

_PROJECT = """\
[build-system]
requires = ["flit_core>=3.4"]
build-backend = "flit_core.buildapi"

[project]
name = "{name}"
version = "1.0.0"
description = "A named-entity model that needs no torch"
readme = "README.md"
requires-python = ">=3.11"
dependencies = [{needs}]

[project.optional-dependencies]
arrow = ["pyarrow>=16"]
"""

_CARD = """\
# {name}

A named-entity model in ONNX ({precision}), exported by `hf_w2fgn` {version}. It runs on a CPU, and needs no torch.

Entity types: {types}.{others}

```sh
pip install .
```

```python
import {name}

ner = {name}.load()
print(ner("Replace this with your own text."))
```

Each entity has its type, a score and character offsets, with one pair in `spans` for each fragment. `ner` also takes a
list or a stream of texts, and options such as `threshold`. `help(ner.__call__)` lists them.

For Spark, Ray Data and `datasets`, `{name}.tag_batches(text_column="note", id_column="id")` is a function from Arrow
batches to a row for each entity.
"""


def check_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z](\w*[A-Za-z0-9])?", name, re.ASCII) or keyword.iskeyword(name):
        raise InputError(f"{name!r} cannot name a Python package. Give --name letters, digits and _, as in my_ner.")
    if name.lower() in {
        *sys.stdlib_module_names,
        *NEEDS,
        "pil",
        "pyarrow",
        "hf_w2fgn",
        "torch",
        "transformers",
        "huggingface_hub",
    }:
        raise InputError(f"Another Python package is named {name}. Give another --name, such as my_ner.")


def package_files(name: str, *, weights_file: bool) -> Iterator[tuple[str, str]]:
    """The name and text of each file of code."""
    bounds = NEEDS | NEEDS_OF_WEIGHTS_FILE if weights_file else NEEDS
    needs = ", ".join(f'"{package}{bound}"' for package, bound in bounds.items())
    yield "pyproject.toml", _PROJECT.format(name=name, needs=needs)
    yield f"{name}/__init__.py", _INIT
    modules = _imported(PACKAGE / "runtime" / "exported.py", _imported(PACKAGE / "jobs" / "batch_tagger.py", set()))
    for path in sorted(modules | {path.with_name("__init__.py") for path in modules}):
        yield f"{name}/{path.relative_to(PACKAGE).as_posix()}", path.read_text(encoding="utf-8")


def _imported(path: Path, seen: set[Path]) -> set[Path]:
    if path not in seen:
        seen.add(path)
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.level:
                _imported(path.parents[node.level - 1].joinpath(*str(node.module).split(".")).with_suffix(".py"), seen)
    return seen


def export_card(name: str, settings: Mapping[str, Any], report: Mapping[str, Any], *, source_card: bool) -> str:
    processor = settings["processor"]
    parts = [
        _CARD.format(
            name=name,
            precision=settings["quantize"] or "float32",
            version=__version__,
            types=", ".join(map(escape, processor["entity_types"])),
            others=other_heads(processor["attributes"], processor["relations"]),
        )
    ]
    if "f1" in report:
        parts.append(
            f"F1 on the validation data: {report['f1']:.2%}. The checkpoint has {report['checkpoint_f1']:.2%}. "
            "If that data chose the checkpoint or its threshold, these are not held-out scores.\n"
        )
    for measure in sorted(report.keys() & {"recall", "precision"}):
        parts.append(f"It was tuned again on that data, and has a {measure} of {report[measure]:.2%} there.\n")
    if source_card:
        parts.append(f"[The checkpoint's card]({SOURCE_CARD_NAME}) describes the training data and its terms.\n")
    if processor["use_glyphs"]:
        parts.append(
            f"`{name}/model/{FONT_NAME}` is the font that it was trained with, under that font's own licence.\n"
        )
    return "\n".join(parts)
