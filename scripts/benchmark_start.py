"""How soon a new Python process gives its first result, and how much memory it then has."""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median

START_HEADER = "| Model | Seconds to the first result | Peak memory, MB | On disk, MB |\n" + "|---" * 4 + "|"

LOADERS = {
    "export": "sys.path.insert(0, folder); import my_ner; ner = my_ner.load()",
    "checkpoint": "from hf_w2fgn import load_pipeline; ner = load_pipeline(folder, device='cpu')",
    "stock": "from transformers import pipeline; ner = pipeline('token-classification', folder, device='cpu')",
    # spaCy imports torch if it is installed, which its CNN does not need.
    "spacy": "sys.modules['torch'] = None; import spacy; ner = spacy.load(folder)",
}
PROGRAM = """
import os, re, sys
folder = sys.argv[1]
{loader}
ner("Mira lives in Oslo. \\u5979\\u5728\\u5357\\u4eac\\u8bfb\\u4e66\\u3002")
status = "/proc/self/status"
print(re.findall(r"VmHWM:\\s*(\\d+)", open(status).read())[0] if os.path.exists(status) else "nan", flush=True)
os._exit(0)
"""


def start_row(name: str, loader: str, folder: str | Path, repeats: int) -> str:
    """The first run is not counted: it fills the disk cache."""
    times = []
    for _ in range(1 + repeats):
        start = time.perf_counter()
        command = [sys.executable, "-c", PROGRAM.format(loader=LOADERS[loader]), str(folder)]
        kilobytes = float(subprocess.run(command, check=True, capture_output=True).stdout)
        times.append(time.perf_counter() - start)
    return f"| {name} | {median(times[1:]):.1f} | {kilobytes * 1024 / 1e6:,.0f} | {megabytes(Path(folder)):,.0f} |"


def megabytes(folder: Path) -> float:
    files = folder.glob("*" if (folder / "config.json").exists() else "**/*")  # a run's folder also holds checkpoints
    return sum(path.stat().st_size for path in files if path.is_file()) / 1e6
