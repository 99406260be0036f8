"""Two processes share a frozen encoder's and a teacher's work, and train what one process would."""

import json

import pytest
import torch
from helpers import ROOT, run_python
from safetensors.torch import load_file
from torch.testing import assert_close

pytestmark = pytest.mark.process

SCRIPT = """
import json, pathlib, sys
from helpers import CORPUS, NO_DROPOUT, TEXTS, make_trainer
from hf_w2fgn import load_pipeline
from hf_w2fgn.training.data.windows import training_windows
from hf_w2fgn.training.distillation.teacher import Teacher
from hf_w2fgn.training.flags import DistillArguments
from hf_w2fgn.training.run import leave_process_group

def train(encoder, checkpoint, folder, batch, **args):
    args |= {"freeze_encoder": True, "optim": "sgd", "head_learning_rate": 0.1, "max_grad_norm": 0, "warmup_steps": 0}
    trainer = make_trainer(encoder, folder, dev=None, config=NO_DROPOUT, per_device_train_batch_size=batch, **args)
    trainer.train_dataset = training_windows(CORPUS[:4], trainer.processing_class, unlabeled=TEXTS[4:])
    ner, rows = load_pipeline(checkpoint, device="cpu"), {"student": 0, "teacher": 0}
    trainer.teacher = Teacher(ner.model, ner.processor, DistillArguments(temperature=2.0))
    for name, model in (("student", trainer.model), ("teacher", ner.model)):
        model.encoder.register_forward_hook(lambda _, __, out, name=name: rows.update({name: rows[name] + len(out[0])}))
    trainer.train()
    trainer.save_model()
    pathlib.Path(f"{folder}-{trainer.args.process_index}.json").write_text(json.dumps(rows))

if __name__ == "__main__":
    train(*sys.argv[1:], "two", 3, ddp_backend="gloo")
    leave_process_group()
"""

AVERAGING = """
import sys, torch
from helpers import trained
from hf_w2fgn.training.run import leave_process_group

trainer = trained(sys.argv[1], "run", num_train_epochs=4, average_weights=True, ddp_backend="gloo")
assert trainer.record.is_mean
torch.save(trainer.model.state_dict(), f"{trainer.args.process_index}.pt")
del trainer
leave_process_group()
"""


def run_twice(*args, cwd):
    torchrun = ["-m", "torch.distributed.run", "--nproc_per_node=2", "--rdzv_backend=c10d"]
    torchrun += ["--rdzv_endpoint=127.0.0.1:0", "--local_addr=127.0.0.1"]
    run_python(*torchrun, *args, cwd=cwd, PYTHONPATH=f"{ROOT}:{ROOT / 'tests'}")


def test_two_processes_end_on_one_mean(encoder, tmp_path):
    (tmp_path / "script.py").write_text(AVERAGING)
    run_twice("script.py", encoder, cwd=tmp_path)
    assert_close(*(torch.load(tmp_path / f"{index}.pt") for index in (0, 1)), atol=0, rtol=0)


def test_two_processes_share_the_work_and_equal_one(encoder, checkpoint, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    run_twice("script.py", encoder, checkpoint, cwd=tmp_path)
    exec(SCRIPT, script := {"__name__": "script"})
    script["train"](encoder, checkpoint, tmp_path / "one", 6)
    rows = [json.loads((tmp_path / f"{name}.json").read_text()) for name in ("one-0", "two-0", "two-1")]
    # Three windows also lose their stop, and only the student reads that form.
    assert rows == [{"student": student, "teacher": teacher} for student, teacher in ((9, 6), (5, 3), (4, 3))]
    assert_close(*(load_file(tmp_path / name / "model.safetensors") for name in ("one", "two")), atol=1e-5, rtol=0)
    assert not (tmp_path / "two/_states").exists()
