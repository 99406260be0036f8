import shutil

import pytest
from helpers import ROOT

from hf_w2fgn.core.errors import InputError
from hf_w2fgn.runtime.model_files import check_outside_model, model_digest, model_files, unchanged

STRAY = ["errors.csv", "training_args.bin", "all_results.json", "_first_stage/config.json", "checkpoint-5/config.json"]
STRAY += ["train_config.json", "label_map.json", "vocab.csv", "model_old.safetensors", "word2vec.model"]


@pytest.fixture(params=["4/fgn", "exports/2"])
def folder(request, tmp_path):
    """A checkpoint or an export, with nothing in its folder but the model."""
    ignored = shutil.ignore_patterns("entities.jsonl", "logits.json")
    return shutil.copytree(ROOT / "tests/formats" / request.param, tmp_path / "model", ignore=ignored)


def all_files(folder):
    return sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())


def test_what_training_and_users_leave_is_no_part_of_the_model(folder):
    files, digest = all_files(folder), model_digest(str(folder))
    for name in STRAY:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("private")
    assert (model_files(folder), model_digest(str(folder))) == (files, digest)


def test_every_file_tells_one_model_from_another_and_is_kept_from_outputs(folder):
    digests = {model_digest(str(folder))}
    for name in all_files(folder):
        with (folder / name).open("ab") as file:
            file.write(b" ")
        digests.add(model_digest(str(folder)))
        with pytest.raises(InputError, match="a file of the model"):
            check_outside_model(str(folder / name), str(folder))
    assert len(digests) == 1 + len(all_files(folder)) > 3
    check_outside_model(str(folder / "entities.jsonl"), str(folder))


def test_the_card_and_the_code_belong_to_a_model_but_do_not_change_its_digest(folder):
    digest = model_digest(str(folder))
    for name in ("README.md", "tagger.py"):
        (folder / name).write_text("# more")
    assert (model_files(folder), model_digest(str(folder))) == (all_files(folder), digest)


def test_a_change_while_a_model_loads_is_refused(folder):
    with unchanged(folder):
        (folder / "errors.csv").write_text("no part of the model")
    with pytest.raises(InputError, match="changed while it was loading"), unchanged(folder):
        next(folder.rglob("tokenizer.json")).write_text("other")
