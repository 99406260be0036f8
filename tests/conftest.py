import gc
import os
import tempfile

import pytest
from filelock import FileLock

pytest_plugins = ["browser"]


def pytest_configure(config):
    if config.option.markexpr.startswith(("not slow", "not (slow")):
        os.environ["HF_HUB_OFFLINE"] = "1"
        os.environ.setdefault("OMP_NUM_THREADS", "1")  # tiny models lose time to more threads
    modules = tempfile.TemporaryDirectory()  # where transformers copies a checkpoint's code
    config.add_cleanup(modules.cleanup)
    os.environ["HF_MODULES_CACHE"] = modules.name


def pytest_collection_finish():
    gc.freeze()  # each training starts with a full collection, which would walk all of torch and transformers


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    """The same for all the workers of one run."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    from helpers import save_encoder

    folder = tmp_path_factory.mktemp("encoder")
    save_encoder(folder)
    return folder


@pytest.fixture(scope="session")
def checkpoint_of(encoder, shared_folder):
    """For each of `helpers.KINDS`, a model that knows as much of `helpers.CORPUS` by heart as it can hold."""
    from helpers import no_dropout, trained

    def train(kind):
        folder = shared_folder / kind
        with FileLock(shared_folder / f"{kind}.lock"):
            if not (folder / "config.json").exists():
                settings = {"learning_rate": 1e-3, "head_learning_rate": 1e-2, "per_device_train_batch_size": 6}
                settings |= {
                    "num_train_epochs": 50 if kind == "fgn" else 120,
                    "save_strategy": "no",
                    "tune_decoding": False,
                }
                trained(encoder, folder, dev=None, kind=kind, config=no_dropout(kind), **settings).save_model()
        return folder

    return train


@pytest.fixture(scope="session")
def checkpoint(checkpoint_of):
    return checkpoint_of("w2ner")


@pytest.fixture(scope="session")
def ner(checkpoint):
    from hf_w2fgn import load_pipeline

    return load_pipeline(checkpoint, device="cpu")


@pytest.fixture
def corpus_file(tmp_path):
    from helpers import CORPUS

    from hf_w2fgn import write_corpus

    write_corpus(CORPUS, tmp_path / "corpus.jsonl")
    return tmp_path / "corpus.jsonl"


@pytest.fixture
def w2fgn(capsys):
    """Run the command in this process, and return its exit status, standard output and standard error."""
    from hf_w2fgn.cli.main import main

    def run(*argv):
        capsys.readouterr()
        return main([str(argument) for argument in argv]), *capsys.readouterr()

    return run


@pytest.fixture
def read(tmp_path):
    from hf_w2fgn import load_corpus

    def read(content, **options):
        (tmp_path / "data").write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_corpus(tmp_path / "data", **options)

    return read
