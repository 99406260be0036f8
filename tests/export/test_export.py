import gc
import json
import os
import pickle
import shutil
import subprocess
import sys
import tomllib
import venv
import weakref

import onnx
import pytest
from helpers import CORPUS, KINDS, ROOT, TEXTS, assert_same_entities, keys, run_python, trained

from hf_w2fgn import export_model, load_pipeline
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.core.versions import EXPORT_VERSION
from hf_w2fgn.export import writing
from hf_w2fgn.export.check import check_export, probe_checkpoint
from hf_w2fgn.export.package import package_files

FIXTURE = ROOT / "tests/formats/exports/1"
MORE_TEXTS = [*TEXTS, "", "a", "😀 [SEP] 𠮷", " ".join(TEXTS * 9)]
OPTIONS = [
    {},
    {"allow_gaps": False},
    {"max_entity_length": 2, "batch_size": 1},
    {"window_size": 9, "stride": 4, "batch_size": 50},
]


@pytest.fixture(scope="module")
def export_of(checkpoint_of, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")

    def make(kind):
        if not (folder / kind).exists():
            export_model(checkpoint_of(kind), folder / kind, name="tiny_ner")
        return folder / kind

    return make


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(FIXTURE, tmp_path / "copy")


@pytest.mark.heavy
@pytest.mark.filterwarnings("ignore:A window's grid")
@pytest.mark.parametrize("kind", KINDS)
def test_an_export_gives_the_checkpoints_entities(checkpoint_of, export_of, kind):
    ner, exported = load_pipeline(checkpoint_of(kind), device="cpu"), load_pipeline(export_of(kind))
    assert exported.processor.band == ner.model.config.band
    for options in OPTIONS:
        assert_same_entities(exported(MORE_TEXTS, **options), ner(MORE_TEXTS, **options), tolerance=1e-4)
    ner.processor.calibration = exported.processor.calibration = [0.7, -0.2]
    assert_same_entities(list(exported(iter(TEXTS), threshold=0.1)), ner(TEXTS, threshold=0.1), tolerance=1e-4)
    for path in (path for path in export_of(kind).rglob("*") if path.is_file()):
        assert not any(str(local).encode() in path.read_bytes() for local in (ROOT, sys.prefix, checkpoint_of(kind))), (
            path
        )


@pytest.mark.heavy
def test_a_model_trained_with_lora_exports(encoder, tmp_path):
    smallest = {"kind": "fgn", "config": {"use_glyphs": False, "use_bilstm": False}}  # the quickest head to trace
    trained(encoder, tmp_path / "model", dev=None, lora_rank=2, learning_rate=0.01, **smallest).save_model()
    assert export_model(tmp_path / "model", tmp_path / "export")["error"] < 1e-4


@pytest.mark.process
def test_pip_installs_an_export_that_needs_nothing_of_ours(ner, export_of, tmp_path):
    """The one test that reaches the package index."""
    venv.create(tmp_path / "bare", with_pip=True)
    python = tmp_path / "bare" / ("Scripts" if os.name == "nt" else "bin") / "python"
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    subprocess.run(
        [python, "-m", "pip", "install", "-q", "--no-compile", export_of("w2ner")], check=True, env=variables
    )
    code = (
        "import json, importlib.util, tiny_ner\n"
        "assert not any(map(importlib.util.find_spec, ['torch', 'transformers', 'hf_w2fgn']))\n"
        f"print(json.dumps(tiny_ner.load()({MORE_TEXTS!a})))"
    )
    output = subprocess.run(
        [python, "-c", code], check=True, env=variables, cwd=tmp_path, stdout=subprocess.PIPE
    ).stdout
    assert_same_entities(json.loads(output), ner(MORE_TEXTS), tolerance=1e-4)


@pytest.mark.process
def test_the_commands_open_an_export_with_no_torch_and_run_none_of_its_code(export_of, corpus_file, tmp_path):
    copy = shutil.copytree(export_of("w2ner"), tmp_path / "copy")
    for path in copy.rglob("*.py"):
        path.write_text("raise SystemExit('this file was run')")
    code = "import sys; sys.modules['torch'] = sys.modules['transformers'] = None\n"
    code += "from hf_w2fgn.cli.main import main; sys.exit(main())"
    run_python("-c", code, "predict", copy, corpus_file, "--output", tmp_path / "found.jsonl", cwd=ROOT)
    found = [json.loads(line)["entities"] for line in (tmp_path / "found.jsonl").read_bytes().splitlines()]
    assert list(map(keys, found)) == [keys(row["entities"]) for row in CORPUS]
    scores = json.loads(run_python("-c", code, "evaluate", copy, corpus_file, "--json", "--compare", copy, cwd=ROOT))
    assert scores["f1"] == scores["comparisons"][0]["f1"] == 1


@pytest.mark.filterwarnings("ignore:A window's grid")
def test_the_check_sees_a_wrong_weight_and_a_wrong_tokenizer():
    ner, exported = load_pipeline(ROOT / "tests/formats/3/w2ner", device="cpu"), load_pipeline(FIXTURE)
    probes = probe_checkpoint(ner, [])
    assert check_export(exported, probes) < 1e-5
    ner.model.convolutions.layers[1].weight.data += 0.2
    with pytest.raises(InputError, match="differ from the checkpoint's"):
        check_export(exported, probe_checkpoint(ner, []))
    exported.processor.word_rule = "spaces"
    with pytest.raises(InputError, match="tokenizer"):
        check_export(exported, probes)


def test_the_check_compares_every_cell_however_sure_the_model_is():
    """Were unlikely cells left out, rounding would decide which, and a sound export would be refused."""
    ner = load_pipeline(ROOT / "tests/formats/3/w2ner", device="cpu")
    ner.model.predictor.classifier.bias.data[0] += 1000
    for probe in probe_checkpoint(ner, []):
        assert len(probe.outputs["cells"]) == sum(len(row) ** 2 for row in probe.rows)


def test_a_failed_export_leaves_nothing(checkpoint, tmp_path, monkeypatch):
    def refuse(*args, **kwargs):
        raise InputError("no")

    monkeypatch.setattr(writing, "trace_network", refuse)
    with pytest.raises(InputError):
        export_model(checkpoint, tmp_path / "export")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["my-ner", "class", "json", "numpy", "../x", "模型", "x_"])
def test_a_name_that_cannot_be_installed_is_refused(checkpoint, tmp_path, name):
    with pytest.raises(InputError, match="--name"):
        export_model(checkpoint, tmp_path, name=name)


@pytest.mark.parametrize("version", range(1, EXPORT_VERSION + 1))
def test_the_exports_of_every_format_version_open_whole(version):
    folder = FIXTURE.with_name(str(version))
    written, ner = json.loads((folder / "entities.jsonl").read_bytes()), load_pipeline(folder)
    for found in (ner(written["text"]), pickle.loads(pickle.dumps(ner))(written["text"])):
        assert_same_entities([found], [written["entities"]], tolerance=1e-4)
        assert [e.get("attributes") for e in found] == [e.get("attributes") for e in written["entities"]]


@pytest.mark.parametrize(("version", "counts"), [(1, []), (2, ["1 of 2 gold"])])
def test_evaluate_counts_the_gold_entities_beyond_an_exports_band(w2fgn, tmp_path, caplog, version, counts):
    folder = FIXTURE.with_name(str(version))
    label = load_pipeline(folder).processor.entity_types[0]
    entities = [{"label": label, "start": 0, "end": end} for end in (5, 7)]
    (gold := tmp_path / "gold.jsonl").write_text(json.dumps({"text": "a b c d", "entities": entities}))
    assert w2fgn("evaluate", folder, gold)[0] == 0
    assert [line.partition(" entities")[0] for line in caplog.messages if "larger max_entity_length" in line] == counts


@pytest.mark.parametrize("name", ["export.json", "model.onnx", "model.onnx.data", "tokenizer.json"])
def test_a_half_copied_export_is_refused(copy, name):
    path = copy / "my_ner/model" / name
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(InputError, match="again"):
        load_pipeline(copy)


@pytest.mark.parametrize("version", range(1, EXPORT_VERSION + 1))
def test_every_misspelt_or_missing_key_is_named(tmp_path, version):
    path = shutil.copytree(FIXTURE.with_name(str(version)), tmp_path / "copy") / "my_ner/model/export.json"
    settings = json.loads(path.read_bytes())
    for level in (settings, settings["tokenizer"], settings["processor"], settings["sizes"], settings.get("band", {})):
        for key, value in list(level.items()):
            del level[key]
            for misspelt in ({}, {f"{key}x": value}):
                level |= misspelt
                path.write_text(json.dumps(settings))
                with pytest.raises(InputError, match=rf"export\.json: .*key '{key}x?'"):
                    load_pipeline(path.parent)
            level[key] = level.pop(f"{key}x")


@pytest.mark.parametrize("value", ["x", [[]], -1])
@pytest.mark.parametrize("version", range(1, EXPORT_VERSION + 1))
def test_a_value_of_the_wrong_kind_gets_one_message(tmp_path, version, value):
    copy = shutil.copytree(FIXTURE.with_name(str(version)), tmp_path / "copy")
    path = copy / "my_ner/model/export.json"
    settings = json.loads(path.read_bytes())
    inner = {"tokenizer": "pad_token_id", "processor": "word_rule", "sizes": "model.onnx"}
    inner |= {"band": "above"} if version > 1 else {}
    changes = [{name: value} for name in ("export_version", *inner)]
    for change in changes + [{name: settings[name] | {key: value}} for name, key in inner.items()]:
        path.write_text(json.dumps(settings | change))
        with pytest.raises(InputError):
            load_pipeline(copy)


def assert_keeps_its_weights(folder):
    ner = load_pipeline(folder)
    before = ner(TEXTS, threshold=0.01)
    for path in ner.folder.glob("model.onnx*"):
        with path.open("r+b") as file:
            file.write(bytes(path.stat().st_size))
    assert any(before) and ner(TEXTS, threshold=0.01) == before


@pytest.mark.filterwarnings("ignore:A window's grid")
def test_a_loaded_export_does_not_follow_its_file_of_weights(copy):
    assert_keeps_its_weights(copy)


@pytest.mark.heavy
def test_a_small_export_holds_its_weights_and_so_runs_on_an_older_runtime(export_of, tmp_path):
    copy = shutil.copytree(export_of("w2ner"), tmp_path / "copy")
    assert "onnxruntime>=1.19,<2" in tomllib.loads((copy / "pyproject.toml").read_text())["project"]["dependencies"]
    graph = onnx.load(copy / "tiny_ner/model/model.onnx", load_external_data=False)
    assert (graph.ir_version, [opset.version for opset in graph.opset_import]) == (10, [20])  # what that release reads
    assert not any(tensor.external_data for tensor in graph.graph.initializer)
    assert_keeps_its_weights(copy)


def test_a_file_of_weights_needs_a_newer_runtime(monkeypatch):
    assert '"onnxruntime>=1.24,<2"' in dict(package_files("a", weights_file=True))["pyproject.toml"]
    monkeypatch.delattr("onnxruntime.SessionOptions.add_external_initializers_from_files_in_memory")
    with pytest.raises(InputError, match=r"needs ONNX Runtime 1\.24"):
        load_pipeline(FIXTURE)


def test_an_export_closes_its_model_as_soon_as_it_is_dropped():
    """Windows cannot move a folder with an open file."""
    gc.disable()
    try:
        ner = load_pipeline(FIXTURE)
        ner(TEXTS)
        session = weakref.ref(ner.session)
        del ner
        assert session() is None
    finally:
        gc.enable()


@pytest.mark.parametrize(
    ("cores", "allowed", "files", "inherited", "threads"),
    [
        (3, 6, {"cpu.max": "max 100000"}, "", 3),
        (3, 2, {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, "0", 2),
        (3, 6, {"cpu.max": "150000 100000"}, "", 2),
        (None, 6, {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, "", 1),
        (3, 6, {}, "4", 4),
    ],
)
def test_threads_keep_to_the_cores_that_are_given(tmp_path, monkeypatch, cores, allowed, files, inherited, threads):
    """ONNX Runtime pins no thread if it is given a count."""
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    monkeypatch.setattr("hf_w2fgn.runtime.sessions.CGROUP", tmp_path)
    monkeypatch.setattr("psutil.cpu_count", lambda logical=True: 6 if logical else cores)
    monkeypatch.setattr("psutil.Process.cpu_affinity", lambda self: range(allowed), raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", inherited)
    assert load_pipeline(FIXTURE).session.get_session_options().intra_op_num_threads == threads


def test_what_an_export_cannot_do_is_named(copy, tmp_path):
    for options, message in [
        ({"device": "cuda"}, "CPU"),
        ({"quantize": "int8"}, "--quantize"),
        ({"dtype": "float16"}, "dtype"),
    ]:
        with pytest.raises(InputError, match=message):
            load_pipeline(copy, **options)
    with pytest.raises(InputError, match="an export already"):
        export_model(copy, tmp_path / "again")
    (copy / "my_ner/model/export.json").write_text(json.dumps({"export_version": EXPORT_VERSION + 1}))
    with pytest.raises(InputError, match="Upgrade"):
        load_pipeline(copy)


WATCH_TELEMETRY = """
import os, sys
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
os.environ.update({given})
def refuse(event, args):
    if event == "import" and args[0] == "onnxruntime":
        print(os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
        os._exit(0)  # so that it never starts with telemetry on
sys.addaudithook(refuse)
"""


@pytest.mark.process
@pytest.mark.parametrize(
    ("code", "given"),
    [
        ("import tiny_ner; tiny_ner.load()", {}),
        ("import tiny_ner; tiny_ner.load()", {"ORT_DISABLE_TELEMETRY": "0"}),
        ("import hf_w2fgn; hf_w2fgn.load_pipeline('.')", {}),
        ("import hf_w2fgn; hf_w2fgn.load_pipeline(sys.argv[1], quantize='int8')", {}),
        ("from hf_w2fgn.cli.main import main; main(['export', sys.argv[1], sys.argv[2]])", {}),
    ],
)
def test_telemetry_is_off_before_onnx_runtime_starts_unless_the_user_chose(
    export_of, checkpoint, tmp_path, code, given
):
    printed = run_python(
        "-Bc", WATCH_TELEMETRY.format(given=given) + code, checkpoint, tmp_path, cwd=export_of("w2ner")
    )
    assert printed.strip() == given.get("ORT_DISABLE_TELEMETRY", "1")
