import ctypes
import functools
import gc
import os
import platform
import tempfile
from pathlib import Path

import pytest
from filelock import FileLock

pytest_plugins = ["browser"]

CORE = Path(__file__).parent.parent / "hf_w2fgn" / "core"
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from malloc.h


def pytest_configure(config):
    if config.option.markexpr.startswith(("not slow", "not (slow")):
        os.environ["HF_HUB_OFFLINE"] = "1"
        os.environ.setdefault("OMP_NUM_THREADS", "1")  # tiny models lose time to more threads
    modules = tempfile.TemporaryDirectory()  # where transformers copies a checkpoint's code
    config.add_cleanup(modules.cleanup)
    os.environ["HF_MODULES_CACHE"] = modules.name
    gc.set_threshold(100_000)  # collecting as often as usual takes a fifth of the time of importing, or of tracing
    if platform.libc_ver()[0] == "glibc":  # it would give each large tensor new pages, which the kernel must clear
        ctypes.CDLL(None).mallopt(M_MMAP_MAX, 0)
        ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 1 << 30)


def pytest_collection_finish():
    gc.freeze()  # each training starts with a full collection, which would walk all of torch and transformers


@pytest.fixture(scope="module", autouse=True)
def frozen_survivors():
    """Later imports and pytest's reports would make those collections slow again."""
    yield
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def imports_read_once():
    """At each save, transformers reads all of `core/` for its imports, which do not change during a run."""
    from transformers import dynamic_module_utils

    read = dynamic_module_utils.get_relative_imports
    kept = functools.cache(read)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            dynamic_module_utils,
            "get_relative_imports",
            lambda file: (kept if Path(file).parent == CORE else read)(file),
        )
        yield


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    """The same for all the workers of a run, and for both the runs of `make test-all`."""
    if given := os.environ.get("W2FGN_TEST_MODELS"):
        return Path(given)
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """It has one layer, since hundreds of tests load, run and save it."""
    from helpers import save_encoder

    return save_encoder(tmp_path_factory.mktemp("encoder"), layers=1)


@pytest.fixture(scope="session")
def deep_encoder(tmp_path_factory):
    """For the shared checkpoints, and for tests that average the last four layers or take the first few."""
    from helpers import save_encoder

    return save_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def checkpoint_of(deep_encoder, shared_folder):
    """For each of `helpers.KINDS`, a model that knows as much of `helpers.CORPUS` by heart as it can hold.

    Its dev data is large enough to calibrate it, so it decodes as a user's model does.
    """
    from helpers import CORPUS, no_dropout, trained

    def train(kind):
        folder = shared_folder / kind
        with FileLock(shared_folder / f"{kind}.lock"):
            if not (folder / "config.json").exists():
                settings = {"learning_rate": 1e-3, "head_learning_rate": 1e-2, "per_device_train_batch_size": 6}
                steps = 50 if kind == "fgn" else 120
                settings |= {"max_steps": steps, "eval_strategy": "steps", "eval_steps": steps, "save_strategy": "no"}
                settings |= {"dev": CORPUS * 10, "per_device_eval_batch_size": 60, "config": no_dropout(kind)}
                trained(deep_encoder, folder, kind=kind, **settings).save_model()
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


def pytest_make_parametrize_id(val):
    """Packed bytes hold the time at which they were made, and all workers must collect the same ids."""
    return "bytes" if isinstance(val, bytes) else None
