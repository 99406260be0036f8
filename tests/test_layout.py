import ast
import fnmatch
import re
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter

import pytest
from helpers import ROOT
from transformers.dynamic_module_utils import get_imports

import hf_w2fgn
from hf_w2fgn.cli.main import COMMANDS

PACKAGE = ROOT / "hf_w2fgn"
LAYERS = ["core", "files", "scoring", "view", "corpus", "terms", "cues", "counts", "runtime", "jobs", "labelling"]
LAYERS += ["redaction", "export", "hub", "training", "serving", "demo", "cli"]
AGAINST_THE_ORDER = {("runtime/loading.py", "export.in_memory")}  # quantize="int8" builds an export's graph
MOST_FILES = 18


def imports(path):
    """Yield the level and the module of each import. `from .. import x` imports x."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from ((0, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((node.level, node.module or alias.name) for alias in node.names)


def modules(layer):
    return [*PACKAGE.glob(f"{layer}/**/*.py"), *PACKAGE.glob(f"{layer}.py")]


def test_imports_run_one_way():
    against = set()
    for index, layer in enumerate(LAYERS):
        allowed = [*LAYERS[: index + 1], "__version__"]
        for path in modules(layer):
            for level, module in imports(path):
                assert not module.startswith("hf_w2fgn"), path
                if level == len(path.relative_to(PACKAGE).parts) and module.split(".")[0] not in allowed:
                    against.add((path.relative_to(PACKAGE).as_posix(), module))
    assert against == AGAINST_THE_ORDER


def test_every_module_has_a_layer():
    others = set(PACKAGE.rglob("*.py")) - {path for layer in LAYERS for path in modules(layer)}
    assert {path.name for path in others} == {"__init__.py", "__main__.py", "entity_f1.py"}


def test_no_two_modules_import_each_other():
    def target(path, level, module):
        return path.parents[level - 1].joinpath(*module.split(".")).with_suffix(".py")

    graph = {
        path: {target(path, *imported) for imported in imports(path) if imported[0]} for path in PACKAGE.rglob("*.py")
    }
    assert len(list(TopologicalSorter(graph).static_order())) >= len(graph)  # a cycle raises


def test_folders_stay_small():
    sizes = Counter(path.parent.relative_to(PACKAGE).as_posix() for path in PACKAGE.rglob("*.py"))
    assert {name for name, size in sizes.items() if size > MOST_FILES} <= {"core", "corpus/formats", "cli"}


def test_core_is_flat_and_needs_only_what_transformers_brings():
    allowed = {
        *sys.stdlib_module_names,
        "torch",
        "transformers",
        "numpy",
        "regex",
        "tqdm",
        "safetensors",
        "huggingface_hub",
        "PIL",
    }
    for path in (PACKAGE / "core").rglob("*.py"):
        assert path.parent.name == "core"
        for level, module in imports(path):
            sibling = level == 1 and (path.parent / f"{module}.py").is_file()
            assert sibling or (level == 0 and module.split(".")[0] in {*allowed, "psutil"}), (path, module)
        assert "psutil" not in get_imports(path), path  # what transformers demands before it runs a checkpoint's code


def test_every_public_name_loads():
    assert [getattr(hf_w2fgn, name).__name__ for name in hf_w2fgn.__all__] == hf_w2fgn.__all__


@pytest.mark.process
@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)])
def test_help_needs_no_torch(command):
    code = "import sys; sys.modules['torch'] = None; from hf_w2fgn.cli.main import main; sys.exit(main())"
    result = subprocess.run([sys.executable, "-c", code, *command, "--help"], capture_output=True, text=True)
    assert (result.returncode, result.stdout[:12]) == (0, "usage: w2fgn")


def test_the_map_of_core_names_every_file():
    manual = (ROOT / "docs/contributing.md").read_text(encoding="utf-8").partition("### Inside `core/`")[2]
    patterns = [
        name for row in manual.splitlines() if row.startswith("|") for name in re.findall(r"`([\w*]+\.py)`", row)
    ]
    files = {path.name for path in (PACKAGE / "core").glob("[a-z]*.py")}
    assert all(fnmatch.filter(files, pattern) for pattern in patterns)
    assert {name for pattern in patterns for name in fnmatch.filter(files, pattern)} == files


def test_no_value_is_named_own_and_no_trainer_is_any():
    for path in (path for folder in ("hf_w2fgn", "scripts", "tests") for path in (ROOT / folder).rglob("*.py")):
        source = path.read_text(encoding="utf-8")
        nodes = ast.walk(ast.parse(source)) if re.search(r"\bown\b", source) else ()
        assert "own" not in {getattr(node, "id", getattr(node, "arg", None)) for node in nodes}, path
        assert not re.search(r"trainer:\sAny", source), path
