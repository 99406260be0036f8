import json

import pytest
from helpers import TEXTS, assert_same_entities, run_python

# Each process records the texts that it tags, and reads ahead so little that there are many rounds.
SCRIPT = """
import os, sys
from hf_w2fgn import W2FGNPipeline
from hf_w2fgn.cli.main import main

preprocess = W2FGNPipeline.preprocess

def recorded(self, texts, windowing):
    with open("rank" + os.environ["RANK"], "a", encoding="utf-8") as file:
        file.writelines(text + "\\n" for text in texts)
    return preprocess(self, texts, windowing)

W2FGNPipeline.preprocess, W2FGNPipeline.look_ahead = recorded, lambda *_: 100
sys.exit(main())
"""


@pytest.mark.process
def test_two_processes_share_the_texts_and_keep_their_order(checkpoint, ner, tmp_path):
    texts = [*TEXTS * 5, "", " ".join(TEXTS * 3), TEXTS[0]]
    (tmp_path / "in.txt").write_text("\n".join(texts), encoding="utf-8")
    (tmp_path / "script.py").write_text(SCRIPT)
    launch = ["-m", "torch.distributed.run", "--nproc_per_node=2", "--rdzv_backend=c10d", "--rdzv_endpoint=127.0.0.1:0"]
    out = run_python(*launch, "script.py", "predict", checkpoint, "in.txt", cwd=tmp_path)
    rows = [json.loads(line) for line in out.splitlines()]
    assert [row["text"] for row in rows] == texts
    assert_same_entities([row["entities"] for row in rows], ner(texts))
    shares = [(tmp_path / f"rank{rank}").read_text(encoding="utf-8").splitlines() for rank in (0, 1)]
    assert sorted(shares[0] + shares[1]) == sorted(texts)
    assert min(map(len, shares)) > len(texts) / 3
