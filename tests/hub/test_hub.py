"""Pushing and loading with the real client. Each runs in a new process, which knows only the stand-in's address."""

import json
import os
import shutil
import threading

import pytest
from helpers import CORPUS, KINDS, ROOT, TEXTS, assert_same_entities, flags, no_dropout, run_python
from huggingface_hub import ModelCard
from stand_in_hub import TOKEN, Hub

from hf_w2fgn import load_pipeline

pytestmark = pytest.mark.process

CODE = {path.name for path in (ROOT / "hf_w2fgn/core").glob("*.py")}
MODEL = {"README.md", "config.json", "model.safetensors"}
PROCESSOR = {"processor_config.json", "tokenizer.json", "tokenizer_config.json"}

LOAD_BY_ID = """
import json, sys
for name in ("hf_w2fgn", "datasets", "accelerate"):
    sys.modules[name] = None
from transformers import pipeline
exec(sys.argv[1])  # the card's snippet
print(json.dumps(ner(json.loads(sys.argv[2]))))
"""

PUSH_EVERY_WAY = """
import sys
from pathlib import Path
from helpers import trained
from hf_w2fgn import load_pipeline
from huggingface_hub import upload_folder

checkpoint, encoder = sys.argv[1:]
ner = load_pipeline(checkpoint)
ner.push_to_hub("me/pipeline", revision="next", tags=["clinical"])
ner.model.push_to_hub("me/parts", private=False)
ner.model.push_to_hub("me/model")
ner.model.config.push_to_hub("me/config")
ner.processor.push_to_hub("me/processor")
ner.processor.save_pretrained("processor", True, repo_id="me/saved-processor")
ner.model.save_pretrained("model", push_to_hub=True, repo_id="me/saved-model")
ner.save_pretrained("saved-pipeline", push_to_hub=True)
ner.processor.push_to_hub("me/parts")
ner.processor.save_pretrained("saved", push_to_hub=True, repo_id="me/saved", private=False)
ner.save_pretrained("nested/inner")
upload_folder(repo_id="me/saved", folder_path="nested")

trainer = trained(encoder, "run", hub_model_id="me/trainer", report_to="tensorboard")
Path("run/predictions.jsonl").write_text("private")
trainer.push_to_hub(license="mit", language="no", tags="clinical", private=False, blocking=False).result()
trained(encoder, "other", hub_model_id="me/checkpoints", push_to_hub=True, hub_strategy="checkpoint", lora_rank=2)
"""

LOAD_EVERY_WAY = """
import json, sys
from hf_w2fgn import load_pipeline

ways = {"me/pipeline": {"revision": "next", "token": sys.argv[1]}, "me/parts": {}, "me/saved": {"subfolder": "inner"}}
print(json.dumps([load_pipeline(name, **options)(json.loads(sys.argv[2])) for name, options in ways.items()]))
"""


@pytest.fixture
def hub():
    with Hub() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def client(hub, tmp_path):
    def run(*argv, home="pusher", **variables):
        (folder := tmp_path / home).mkdir(exist_ok=True)
        settings = {"HF_ENDPOINT": hub.url, "HF_HUB_OFFLINE": "0", "HF_HUB_DISABLE_XET": "1", "NO_PROXY": "127.0.0.1"}
        settings |= {name: str(folder / name) for name in ("HF_HOME", "HF_HUB_CACHE", "HF_MODULES_CACHE")}
        return run_python(*argv, cwd=folder, **settings | {"HF_TOKEN": TOKEN if home == "pusher" else ""} | variables)

    return run


def assert_nothing_private(hub, *secrets):
    for _, _, files in hub.commits:
        for name, content in files.items():
            assert [secret for secret in secrets if str(secret).encode() in content] == [], name


@pytest.mark.parametrize("architecture", ["w2ner", "fgn"])
def test_train_in_two_processes_push_and_load_without_the_package(
    hub, client, encoder, corpus_file, tmp_path, w2fgn, architecture
):
    (output := tmp_path / "output/cache").mkdir(parents=True)
    for name in ("output/predictions.jsonl", "output/notes.json", "output/own.py", "output/cache/states.safetensors"):
        (tmp_path / name).write_text("private")
    output = output.parent
    (dev := tmp_path / "dev.jsonl").write_bytes(b"".join(corpus_file.read_bytes().splitlines(keepends=True)[:5]))
    settings = {"architecture": architecture, "model_name_or_path": encoder, "output_dir": output}
    settings |= {"train_file": corpus_file, "validation_file": dev, "test_file": corpus_file}
    settings |= KINDS[architecture][1] | no_dropout(architecture)
    if architecture == "w2ner":
        del settings["glyph_dropout"]
    settings |= {"max_steps": 60 if architecture == "w2ner" else 30, "eval_strategy": "steps", "eval_steps": 15}
    settings |= {"learning_rate": 1e-3, "head_learning_rate": 1e-2, "hub_model_id": "me/ner"}
    settings |= {"per_device_train_batch_size": 3, "per_device_eval_batch_size": 2, "hub_token": TOKEN}
    settings |= {"use_cpu": True, "ddp_backend": "gloo", "push_to_hub": True, "gradient_checkpointing": True}
    settings |= {"hub_private_repo": False} if architecture == "w2ner" else {}
    settings["tune_decoding"] = architecture == "w2ner"  # so early, no span of the CRF reaches a threshold of 0.5
    torchrun = ["-m", "torch.distributed.run", "--nproc_per_node=2", "--rdzv_backend=c10d"]
    torchrun += ["--rdzv_endpoint=127.0.0.1:0", "--local_addr=127.0.0.1"]
    metrics = json.loads(client(*torchrun, "-m", "hf_w2fgn", "train", *flags(settings)))

    alone = json.loads(w2fgn("evaluate", output, dev, "--json")[1])
    assert alone["f1"] > 0
    assert [metrics[f"eval_{name}"] for name in ("precision", "recall")] == [alone["precision"], alone["recall"]]
    assert ("first_stage_eval_f1" in metrics) == (architecture == "fgn")

    assert len(hub.commits) > 1 and hub.private["me/ner"] == (architecture == "fgn")
    assert not [path for path in output.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()]
    font = {"glyph_font.otf"} if architecture == "fgn" else set()
    assert all(files.keys() - CODE == MODEL | PROCESSOR | font for _, _, files in hub.commits)
    assert_nothing_private(hub, tmp_path, encoder, TOKEN, *(row["text"] for row in CORPUS))
    card = ModelCard(hub.files("me/ner")["README.md"].decode())
    scores = {(result.dataset_split, result.metric_type): result.metric_value for result in card.data.eval_results}
    assert [scores["validation", "f1"], scores["test", "f1"]] == [
        round(metrics[f"{n}_f1"], 4) for n in ("eval", "test")
    ]
    assert "| `world_size` | `2` |" in card.text

    snippet = card.text.split("```python")[1].split("```")[0]
    login = {"HF_TOKEN": TOKEN} if hub.private["me/ner"] else {}
    found = client("-c", LOAD_BY_ID, snippet, json.dumps(TEXTS), home="user", **login)
    assert_same_entities(json.loads(found.splitlines()[-1]), load_pipeline(output, device="cpu")(TEXTS))


def test_every_way_to_push_and_to_load(hub, client, checkpoint_of, encoder, tmp_path):
    checkpoint = checkpoint_of("fgn")
    client("-c", PUSH_EVERY_WAY, checkpoint, encoder, PYTHONPATH=os.pathsep.join(map(str, [ROOT, ROOT / "tests"])))
    whole = MODEL | PROCESSOR | {"glyph_font.otf"}
    assert hub.files("me/pipeline", "next").keys() - CODE == hub.files("me/parts").keys() - CODE == whole
    assert hub.files("me/pipeline") == {} and hub.files("me/saved-pipeline").keys() - CODE == whole
    assert {repo for repo, private in hub.private.items() if not private} == {"me/parts", "me/saved", "me/trainer"}
    assert "glyph_font.otf" in hub.files("me/saved")
    assert hub.files("me/trainer").keys() - CODE == MODEL | PROCESSOR
    assert list(tmp_path.glob("pusher/run/runs/*/events.out.tfevents.*"))
    assert {"model.safetensors", "last-checkpoint/optimizer.pt"} <= hub.files("me/checkpoints").keys()
    assert not [name for name in hub.files("me/checkpoints") if name.endswith("training_args.bin")]
    assert_nothing_private(hub, tmp_path, checkpoint, encoder, TOKEN)
    for repo, revision in [("me/pipeline", "next"), ("me/parts", "main"), ("me/trainer", "main")]:
        card = ModelCard(hub.files(repo, revision)["README.md"].decode())
        assert card.data.pipeline_tag == "token-classification" and f'model="{repo}"' in card.text
        assert ("clinical" in card.data.tags) == (repo != "me/parts")
    assert (card.data.license, card.data.language) == ("mit", "no")

    expected = load_pipeline(checkpoint, device="cpu")(TEXTS)
    for offline in "01":
        before = hub.requests
        for found in json.loads(
            client("-c", LOAD_EVERY_WAY, TOKEN, json.dumps(TEXTS), home="user", HF_HUB_OFFLINE=offline)
        ):
            assert_same_entities(found, expected)
        assert (hub.requests == before) == (offline == "1")


TUNE_BY_ID = """
import sys
from huggingface_hub import create_repo, upload_folder
from hf_w2fgn import tune_model

create_repo("me/edited")
upload_folder(repo_id="me/edited", folder_path="../edited", path_in_repo="inner")
tune_model("me/edited", sys.argv[1], "../tuned", subfolder="inner", by_type=True)
"""


def test_tuning_a_model_from_the_hub_keeps_its_code(client, checkpoint, corpus_file, tmp_path):
    source = shutil.copytree(checkpoint, tmp_path / "edited", ignore=shutil.ignore_patterns("*.bin"))
    (source / "tagger.py").write_text("# mine")
    client("-c", TUNE_BY_ID, corpus_file)
    code = {path.name for path in source.glob("*.py")}
    assert {path.name for path in (tmp_path / "tuned").iterdir()} == code | MODEL | PROCESSOR
    assert (tmp_path / "tuned/tagger.py").read_text() == "# mine"
    assert "LOC" in load_pipeline(tmp_path / "tuned").processor.threshold
