"""Every dependency has a lower bound, and the package works with all of them at that bound."""

import os
import re
import subprocess
import tomllib
import venv

import pytest
from helpers import ROOT

TOOLS = ["pytest", "optuna", "seqeval", "fonttools", "httpx"]  # the older test client of FastAPI needs httpx
# Between them, these use each dependency.
TESTS = [
    *("test_files.py", "test_format_versions.py", "cli", "runtime", "export", "hub/test_hub.py"),
    *("training/test_arguments.py", "training/test_fine_tuning.py", "training/test_run_folder.py"),
    *("training/test_upstream.py", "core/test_ecosystem.py", "scoring/test_metrics.py", "view/test_terminal.py"),
    *("serving/test_app.py", "serving/test_server.py", "serving/test_spacy.py"),
    *("terms", "labelling/test_llm.py", "corpus/test_excel.py", "corpus/test_entity_table.py"),
    *("corpus/test_formats.py", "corpus/test_python_values.py", "core/test_glyphs.py"),
    *("corpus/test_links.py", "training/test_stock_trainer.py", "training/test_columns.py", "core/test_devices.py"),
    *("test_private_names.py", "test_interfaces.py"),
]


def requirements():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [spec for name, extra in project["optional-dependencies"].items() if name != "dev" for spec in extra]
    return project["dependencies"] + extras


def test_every_dependency_has_a_lower_bound():
    assert [spec for spec in requirements() if not re.match(r"[\w-]+>=\d", spec)] == []


@pytest.mark.slow
def test_the_lowest_versions_work(tmp_path):
    venv.create(tmp_path / "venv", with_pip=True)
    python = tmp_path / "venv" / ("Scripts" if os.name == "nt" else "bin") / "python"
    lowest = [spec.split(",")[0].replace(">=", "==") for spec in requirements()]
    subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-compile", *lowest, *TOOLS], check=True)
    variables = os.environ | {"PYTHONPATH": str(ROOT), "W2FGN_TEST_MODELS": "", "PYTHONDONTWRITEBYTECODE": ""}
    tests = [ROOT / "tests" / name for name in TESTS]
    options = ["--quiet", "-p", "no:cacheprovider", "--basetemp", tmp_path / "runs"]
    subprocess.run([python, "-m", "pytest", *options, *tests], cwd=ROOT, env=variables, check=True)
