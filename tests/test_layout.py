import ast
import subprocess
import sys

import pytest
from helpers import ROOT

import hf_w2fgn
from hf_w2fgn.cli.main import COMMANDS

PACKAGE = ROOT / "hf_w2fgn"
LAYERS = ["core", "view", "corpus", "tagging", "training", "importing", "demo", "cli"]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from ((0, alias.name.split(".")[0]) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.level, node.module or ""


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_run_one_way(layer):
    for path in [*PACKAGE.glob(f"{layer}/*.py"), *PACKAGE.glob(f"{layer}.py")]:
        for level, module in imports(path):
            assert not module.startswith("hf_w2fgn"), path
            if level == len(path.relative_to(PACKAGE).parts) and module:
                assert module.split(".")[0] in LAYERS[: LAYERS.index(layer)], (path, module)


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
            assert sibling or (level == 0 and module.split(".")[0] in allowed), (path, module)


def test_every_public_name_loads():
    assert [getattr(hf_w2fgn, name).__name__ for name in hf_w2fgn.__all__] == hf_w2fgn.__all__


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)])
def test_help_needs_no_torch(command):
    code = "import sys; sys.modules['torch'] = None; from hf_w2fgn.cli.main import main; sys.exit(main())"
    result = subprocess.run([sys.executable, "-c", code, *command, "--help"], capture_output=True, text=True)
    assert (result.returncode, result.stdout[:12]) == (0, "usage: w2fgn")
