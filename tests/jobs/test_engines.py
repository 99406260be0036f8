"""Real Spark and real Ray, Parquet in and Parquet out. The tests start this file as the job."""

import json
import os
import random
import re
import subprocess
import sys
from importlib.util import find_spec
from ipaddress import ip_address
from pathlib import Path
from unittest.mock import patch
from uuid import uuid4

import psutil
import pyarrow as pa
import pytest
from pyarrow import parquet

FILES, ROWS = 6, 40


def watched(tag, folder, victim):
    """`tag`, which notes who ran it. The third call in the whole job kills its `victim`, when others have ended."""

    def run(batch):
        from hf_w2fgn.jobs.batch_tagger import _loaded

        found = tag(batch)
        note = {"worker": os.getpid(), "parent": victim().pid, "loads": _loaded.cache_info().misses}
        for number in range(1000):
            try:
                with (folder / f"{number}.json").open("x") as file:
                    json.dump(note | {"torch": "torch" in sys.modules}, file)
                break
            except FileExistsError:
                continue
        if number == 2:
            victim().kill()
            psutil.Process().kill()
        return found

    return run


def check_loopback():
    ours = {os.getpid(), *(child.pid for child in psutil.Process().children(recursive=True))}
    ends = {end.ip for conn in psutil.net_connections() if conn.pid in ours for end in (conn.laddr, conn.raddr) if end}
    assert ends and all(ip_address(end.removeprefix("::ffff:")).is_loopback for end in ends), ends


def spark_job(model, folder):
    from local_engines import local_spark
    from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

    from hf_w2fgn.jobs.arrow import tag_batches

    def executor():
        return next(
            parent for parent in psutil.Process().parents() if "CoarseGrainedExecutorBackend" in str(parent.cmdline())
        )

    with local_spark() as spark:
        notes = spark.read.parquet(str(folder / "notes")).repartition(FILES)
        tag = tag_batches(model, text_column="note", input_schema=to_arrow_schema(notes.schema), context="sentence")
        schema, dying = from_arrow_schema(tag.schema), watched(tag, folder / "calls", executor)
        notes.mapInArrow(tag, schema).write.parquet(str(folder / "calm"))
        check_loopback()
        killed = notes.mapInArrow(
            lambda batches: (tagged for batch in batches for tagged in dying(batch).to_batches()), schema
        )
        killed.write.parquet(str(folder / "killed"))


def ray_job(model, folder):
    from local_engines import local_ray

    from hf_w2fgn.jobs.arrow import tag_batches

    with local_ray() as ray:
        notes = ray.data.read_parquet(str(folder / "notes")).repartition(FILES)
        tag = tag_batches(model, text_column="note", input_schema=notes.schema().base_schema, context="sentence")
        notes.map_batches(tag, batch_format="pyarrow").write_parquet(str(folder / "calm"))
        check_loopback()
        dying = watched(tag, folder / "calls", psutil.Process)
        notes.map_batches(dying, batch_format="pyarrow").write_parquet(str(folder / "killed"))


def redaction_job(engine, folder):
    from local_engines import local_ray, local_spark

    from hf_w2fgn import redact_batches

    clean = redact_batches(text_column="note", known="name", keep="id")
    notes, redacted = str(folder / "notes.parquet"), str(folder / "redacted")
    if engine == "ray":
        with local_ray() as ray:
            ray.data.read_parquet(notes).repartition(4).map_batches(clean, batch_format="pyarrow").write_parquet(
                redacted
            )
    else:
        from pyspark.sql.pandas.types import from_arrow_schema

        with local_spark() as spark:
            cleaned = spark.read.parquet(notes).repartition(4).mapInArrow(clean, from_arrow_schema(clean.schema))
            cleaned.write.parquet(redacted)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["pyspark", "ray"])
def test_an_engine_redacts_each_row(tmp_path, engine):
    from helpers import ROOT, run_python

    if find_spec(engine) is None:
        pytest.skip(f"needs {engine}")
    texts = [None, *(f"Okafor, 212-555-0187, takes {dose} mg" for dose in range(1, ROWS))]
    parquet.write_table(
        pa.table({"id": range(ROWS), "note": texts, "name": ["Ann Okafor"] * ROWS}), tmp_path / "notes.parquet"
    )
    paths = os.pathsep.join([str(ROOT), str(ROOT / "scripts")])
    run_python(__file__, "redaction", engine, tmp_path, cwd=tmp_path, PYTHONPATH=paths)
    rows = sorted(parquet.read_table(tmp_path / "redacted").to_pylist(), key=lambda row: int(row["id"]))
    wanted = [None, *(f"[NAME_1], [PHONE_1], takes {dose} mg" for dose in range(1, ROWS))]
    assert rows == [{"id": str(number), "text": text} for number, text in enumerate(wanted)]


def ray_gpu_job(model, folder):
    """Ray is told of two GPUs, which it deals out without looking. The job with actors is the manual's."""
    from local_engines import local_ray

    from hf_w2fgn.jobs.arrow import tag_batches

    def watched_tag(batch):
        from hf_w2fgn.jobs import arrow
        from hf_w2fgn.runtime.loading import load_chain

        def load(name, device, **options):
            note = {"device": device, "visible": os.environ.get("CUDA_VISIBLE_DEVICES")}
            (folder / f"{os.getpid()}-{uuid4()}.json").write_text(json.dumps(note))
            return load_chain(name, device="cpu", **options)

        with patch.object(arrow, "load_chain", load):
            return tagger(batch)

    manual = (Path(__file__).parents[2] / "docs/scale.md").read_text(encoding="utf-8")
    recipe = next(code for code in re.findall("```py\n(.*?)```", manual, re.DOTALL) if "num_gpus" in code)
    with local_ray(gpus=2) as ray:
        notes = ray.data.from_items([{"id": number, "note": "左手 and Toes"} for number in range(12)]).repartition(6)
        tagger = tag_batches(model, text_column="note")
        recipe = recipe.replace("size=1024", "size=2").replace("size=4", "size=2")
        exec(recipe, {"ray": ray, "notes": notes, "tag_batches": lambda *args, **options: watched_tag})
        notes.map_batches(watched_tag, batch_format="pyarrow").write_parquet("without_gpus")
        check_loopback()


@pytest.mark.slow
def test_each_ray_actor_loads_once_on_its_own_gpu_and_a_worker_without_one_on_the_cpu(tmp_path):
    from helpers import ROOT, run_python

    if find_spec("ray") is None:
        pytest.skip("needs ray")
    paths = os.pathsep.join(filter(None, [str(ROOT), str(ROOT / "scripts"), os.environ.get("PYTHONPATH")]))
    run_python(
        __file__,
        "ray_gpus",
        ROOT / "tests/formats/3/w2ner",
        tmp_path,
        cwd=tmp_path,
        PYTHONPATH=paths,
        CUDA_VISIBLE_DEVICES="0,1",
    )
    loads = [json.loads(path.read_bytes()) for path in tmp_path.glob("*.json")]
    assert sorted(load["visible"] for load in loads if load["device"] is None) == ["0", "1"]
    assert any(load["device"] == "cpu" for load in loads)
    assert (
        parquet.read_table(tmp_path / "entities").num_rows == parquet.read_table(tmp_path / "without_gpus").num_rows > 0
    )


def sorted_rows(path):
    table = parquet.read_table(path).sort_by([("document_id", "ascending"), ("entity_number", "ascending")])
    return table.drop_columns("score").to_pylist(), table["score"].to_pylist()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["export", "checkpoint"])
@pytest.mark.parametrize("engine", ["pyspark", "ray"])
def test_an_engine_gives_the_rows_of_predict_although_a_worker_dies(w2fgn, tmp_path, engine, kind):
    from helpers import ROOT

    if find_spec(engine) is None:
        pytest.skip(f"needs {engine}")
    model = ROOT / "tests/formats" / ("exports/1" if kind == "export" else "3/w2ner")
    rng, ids = random.Random(0), range(2**60, 2**60 + FILES * ROWS)
    texts = [" ".join(rng.choices(["左手", "and", "Toes", "手。"], k=rng.randrange(7))) or None for _ in ids]
    notes = pa.table({"id": ids, "note": [None] * ROWS + texts[ROWS:], "ward": rng.choices("AB", k=len(ids))})
    for name in ("notes", "calls"):
        (tmp_path / name).mkdir()
    for part in range(FILES):
        parquet.write_table(notes.slice(part * ROWS, ROWS), tmp_path / f"notes/{part}.parquet")
    parquet.write_table(notes.drop_null(), tmp_path / "filled.parquet")
    flags = ["--text_column=note", "--context=sentence", "--output", tmp_path / "predicted.parquet"]
    assert w2fgn("predict", model, tmp_path / "filled.parquet", *flags)[0] == 0

    variables = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "scripts")])}
    job = [sys.executable, __file__, engine, model, tmp_path]
    subprocess.run(job, cwd=tmp_path, env=variables, check=True, timeout=1800)
    rows, scores = sorted_rows(tmp_path / "predicted.parquet")
    assert len(rows) > 100
    for name in ("calm", "killed"):
        found, found_scores = sorted_rows(tmp_path / name)
        assert [{name: row[name] for name in rows[0]} for row in found] == rows
        assert not any(row[name] for row in found for name in row.keys() - rows[0].keys())
        assert found_scores == pytest.approx(scores, abs=1e-5)
    calls = [
        json.loads((tmp_path / f"calls/{n}.json").read_bytes()) for n in range(len(list(tmp_path.glob("calls/*"))))
    ]
    assert len(calls) > len({call["worker"] for call in calls}) and len({call["parent"] for call in calls}) >= 2
    assert calls[2]["worker"] not in [call["worker"] for call in calls[3:]] and calls[3:]
    assert {(call["loads"], call["torch"]) for call in calls} == {(1, kind == "checkpoint")}


if __name__ == "__main__":
    jobs = {"pyspark": spark_job, "ray": ray_job, "ray_gpus": ray_gpu_job, "redaction": redaction_job}
    jobs[sys.argv[1]](sys.argv[2], Path(sys.argv[3]))
