"""The guide's round against a real Label Studio, whose program W2FGN_TEST_LABEL_STUDIO names."""

import json
import os
import re
import secrets
import shlex
import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager, suppress

import pytest
from helpers import ROOT, TEXTS, document, keys
from servers import PATIENCE, process_server

from hf_w2fgn import load_corpus, load_pipeline, write_corpus
from hf_w2fgn.corpus.loading import read_corpus

pytestmark = [pytest.mark.slow, pytest.mark.process]

GUIDE = (ROOT / "docs/label-studio.md").read_text(encoding="utf-8")
START_SECONDS = 900  # the first start migrates a database
PRIVATE = {"COLLECT_ANALYTICS": "false", "LATEST_VERSION_CHECK": "false", "SENTRY_DSN": "", "FRONTEND_SENTRY_DSN": ""}


@contextmanager
def label_studio(folder, token):
    """Yield a function that calls its API."""
    if not (program := os.environ.get("W2FGN_TEST_LABEL_STUDIO")):
        pytest.skip("W2FGN_TEST_LABEL_STUDIO does not name the label-studio program")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def api(path, body=None):
        headers = {"Authorization": f"Token {token}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"http://127.0.0.1:{port}/{path}", data, headers)
        with urllib.request.urlopen(request, timeout=PATIENCE) as response:
            return json.load(response)

    settings, flags = re.search("(.*) label-studio (start .*)", GUIDE).groups()
    variables = os.environ | PRIVATE | dict(setting.split("=") for setting in settings.split())
    command = [program, *flags.split(), f"--port={port}", f"--data-dir={folder}", "--no-browser"]
    command += ["--username=test@example.com", f"--password={token}", f"--user-token={token}"]
    command += ["--enable-legacy-api-token"]
    with subprocess.Popen(command, env=variables, stdin=subprocess.DEVNULL) as process:
        try:
            for _ in range(START_SECONDS):
                assert process.poll() is None
                with suppress(OSError):
                    api("health")
                    break
                time.sleep(1)
            yield api
        finally:
            process.kill()


def test_pre_annotate_accept_export_and_train_again(checkpoint, ner, tmp_path, monkeypatch, w2fgn):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(checkpoint, "runs/mine")
    texts, token, key = [*TEXTS, f"😀\r\n{TEXTS[5]}"], secrets.token_hex(20), secrets.token_hex(8)
    config = re.search(r"```xml\n(.*?)```", GUIDE, re.DOTALL)[1]
    with (
        label_studio(tmp_path / "data", token) as api,
        process_server("runs/mine", env=os.environ | {"W2FGN_API_KEY": key}) as (url, server),
    ):
        project = api("api/projects/", {"title": "Notes", "label_config": config})["id"]
        api(f"api/projects/{project}/import", [{"text": text} for text in texts])
        login = {"auth_method": "BASIC_AUTH", "basic_auth_user": "anyone", "basic_auth_pass": key}
        assert api("api/ml/", {"project": project, "url": url, "title": "w2fgn", **login})["state"] == "CO"
        everything = {"selectedItems": {"all": True, "excluded": []}}
        api(f"api/dm/actions?id=retrieve_tasks_predictions&project={project}", everything)
        predictions = api(f"api/predictions/?project={project}")
        assert len(predictions) == len(texts)
        assert all(row["model_version"].startswith("mine-") and 0 < row["score"] <= 1 for row in predictions)
        for row in predictions:
            api(f"api/tasks/{row['task']}/annotations/", {"result": row["result"], "parent_prediction": row["id"]})
        (tmp_path / "export.json").write_text(json.dumps(api(f"api/projects/{project}/export?exportType=JSON")))
        server.terminate()
        log = server.stderr.read()

    lacking = [name for name in ner.processor.entity_types if f'"{name}"' not in config]
    assert (str(lacking) in log) == bool(lacking) and token not in log and key not in log
    expected = ner(texts, ignore_labels=lacking)
    assert any(len(entity["spans"]) > 1 for entities in expected for entity in entities)
    exported = {row["text"]: keys(row["entities"]) for row in load_corpus("export.json")}
    assert exported == dict(zip(texts, map(keys, expected), strict=True))
    assert w2fgn(*shlex.split(re.search("(?m)^w2fgn (train .*)", GUIDE)[1]))[0] == 0
    assert load_pipeline("runs/next")(TEXTS[0])


def test_a_written_file_comes_back_from_an_export_with_all_that_it_had(tmp_path, caplog):
    row = document("😀 aspirin 81 mg, no stiff or sore neck", ("Drug", "aspirin"), ("Dose", "81 mg"))
    row |= {"id": "007", "annotated_types": [], "ward": "B"}
    dose = {"type": "dose", "entity_group": "Dose", "spans": [[10, 15]]}
    row["entities"][0] |= {"code": "B01", "code_name": "阿司匹林", "relations": [dose, dose | {"type": "with"}]}
    row["entities"].append({"entity_group": "Symptom", "spans": [[20, 25], [34, 38]], "attributes": {"negated": True}})
    write_corpus([row], tmp_path / "tasks.json", "label_studio")
    labels = "".join(f'<Label value="{name}"/>' for name in ("Drug", "Dose", "Symptom"))
    config = f'<View><Labels name="label" toName="text">{labels}</Labels><Text name="text" value="$text"/>'
    config += caplog.text.partition("Add these lines:")[2] + "</View>"
    with label_studio(tmp_path / "data", secrets.token_hex(20)) as api:
        project = api("api/projects/", {"title": "Notes", "label_config": config})["id"]
        api(f"api/projects/{project}/import", json.loads((tmp_path / "tasks.json").read_bytes()))
        everything = {"selectedItems": {"all": True, "excluded": []}, "model_version": "hf_w2fgn"}
        api(f"api/dm/actions?id=predictions_to_annotations&project={project}", everything)
        (tmp_path / "export.json").write_text(json.dumps(api(f"api/projects/{project}/export?exportType=JSON")))
    assert read_corpus(tmp_path / "export.json") == read_corpus([row])
