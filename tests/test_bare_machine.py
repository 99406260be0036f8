"""`make test-gpu` needs only torch, transformers, accelerate, pytest and what those bring."""

import pytest
from helpers import KINDS, ROOT, flags, run_python

OTHERS = ("datasets", "marisa_trie", "python_calamine", "xlsxwriter", "sklearn", "scipy", "pandas", "pyarrow", "peft")
OTHERS += ("opencc",)
OTHERS += ("onnx", "onnxruntime", "spacy", "fastapi", "playwright", "evaluate", "openai")

SCRIPT = """
import runpy, sys
sys.modules.update(dict.fromkeys({others}))
import pytest
from hf_w2fgn.cli.main import main

assert pytest.main(["--collect-only", "-q", "-m", "", "-p", "no:cacheprovider", "tests/test_cuda.py"]) == 0
for argv in {commands}:
    assert main(argv) == 0
sys.path.insert(0, "scripts")
sys.argv[1:] = "--layers=1 --width=32 --texts=2 --steps=1 --repeats=1 --cases fgn stock w2ner_step".split()
runpy.run_path("scripts/benchmark.py", run_name="__main__")
"""


@pytest.mark.process
def test_its_tests_commands_and_benchmark_run_without_the_other_libraries(encoder, corpus_file, tmp_path):
    common = flags({"train_file": corpus_file, "validation_file": corpus_file, "max_steps": 1})
    model = flags(KINDS["fgn"][1] | {"architecture": "fgn", "model_name_or_path": encoder})
    commands = [
        ["train", *common, *model, f"--output_dir={tmp_path / 'run'}"],
        ["distill", str(tmp_path / "run"), *common, f"--output_dir={tmp_path / 'small'}"],
        ["predict", str(tmp_path / "small"), str(corpus_file)],
    ]
    printed = run_python("-c", SCRIPT.format(others=OTHERS, commands=commands), cwd=ROOT)
    assert "test_tagging_agrees_with_the_cpu" in printed and "| FGN, text to entities |" in printed
