"""The command, over real sockets."""

import http.client
import json
import os
import re
import shlex
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
from helpers import ROOT, TEXTS, assert_same_entities, run_python
from servers import PATIENCE, process_server, thread_server

from hf_w2fgn import load_pipeline

pytestmark = pytest.mark.process

EXPORT = ROOT / "tests/formats/exports/1"


def connect(url):
    return http.client.HTTPConnection(urlsplit(url).netloc, timeout=PATIENCE)


def test_the_guide_runs_and_sigterm_finishes_the_request_in_flight(checkpoint, ner, tmp_path):
    guide = (ROOT / "docs/serving.md").read_text(encoding="utf-8")
    with process_server(checkpoint) as (url, process):
        guide = guide.replace("http://127.0.0.1:8000", url)
        code = re.search(r"```python\n(.*?)```", guide, re.DOTALL)[1]
        online = {"HF_HUB_OFFLINE": "0", "HF_HUB_DISABLE_TELEMETRY": "1"}  # offline, it refuses even loopback
        assert "Symptom [[0, 11], [24, 28]]" in run_python("-c", code, cwd=tmp_path, **online)
        for command in re.findall("(?m)^curl .*", guide.replace("\\\n", "")):
            assert json.loads(subprocess.run([*shlex.split(command), "-f"], capture_output=True, check=True).stdout)

        text, slow, other = " ".join([TEXTS[0]] * 2000), connect(url), connect(url)
        slow.request("POST", "/?confidential", json.dumps({"inputs": text}))
        other.request("POST", "/", json.dumps({"inputs": ["confidential", None]}))
        assert other.getresponse().status == 400
        process.terminate()
        assert len(json.load(slow.getresponse())) == len(ner(text))
        assert (process.wait(PATIENCE), process.stderr.read()) == (0, "Refused / (400): The reply names the mistake.\n")


def test_stopping_waits_only_so_long_for_a_client_or_the_model(model, watched, monkeypatch, caplog):
    monkeypatch.setattr("hf_w2fgn.serving.http_server.STOP_SECONDS", 0.2)
    monkeypatch.setattr("hf_w2fgn.serving.app.playground_page", lambda: " " * 30_000_000)  # no socket holds so much
    watched.gate.clear()
    with ThreadPoolExecutor(1) as pool, thread_server(model) as url:
        deaf, slow = connect(url), connect(url)
        deaf.request("HEAD", "/health")
        assert ((head := deaf.getresponse()).status, head.read()) == (200, b"")
        deaf.request("GET", "/")
        unread = deaf.getresponse()
        deaf.send(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n")  # its reply waits behind the unread one
        slow.request("POST", "/", json.dumps({"inputs": f"{TEXTS[3]} " * 2000}))
        assert watched.busy.wait(PATIENCE)
        (reply := pool.submit(slow.getresponse)).add_done_callback(lambda _: watched.gate.set())
    unread.close()
    assert (reply.result().status, len(watched.batches)) == (503, 1) and "Traceback" not in caplog.text


def test_a_body_that_is_too_large_is_refused_before_it_is_sent(model):
    with thread_server(model) as url:
        connection = connect(url)
        connection.request("POST", "/", headers={"Content-Length": str(10**10)})
        assert connection.getresponse().status == 413
        connection.close()


def test_a_client_that_leaves_frees_its_place(model, watched):
    watched.gate.clear()
    with thread_server(model, max_queue=1) as url:
        leaving = connect(url)
        leaving.request("POST", "/", json.dumps({"inputs": TEXTS[0]}))
        assert watched.busy.wait(PATIENCE)
        leaving.close()

        def status():
            (connection := connect(url)).request("POST", "/", b"{}")
            return connection.getresponse().status

        assert any(status() == 400 for _ in range(1000))
        watched.gate.set()


def test_mistakes_at_the_start(w2fgn, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, _, err = w2fgn("serve", "absent", "--port", taken.getsockname()[1])
    assert status == 2 and "Choose another --host or --port" in err
    assert "max_queue must be" in w2fgn("serve", "absent", "--max_queue=0")[2]
    monkeypatch.setitem(os.environ, "W2FGN_API_KEY", "钥匙")
    assert "ASCII" in w2fgn("serve", "absent")[2]
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    monkeypatch.delitem(sys.modules, "hf_w2fgn.serving.http_server")
    assert "pip install '.[serve]'" in w2fgn("serve", "absent")[2]


def test_an_export_is_served_with_no_torch(tmp_path):
    for name in ("torch", "transformers"):
        (tmp_path / f"{name}.py").write_text("raise ImportError")  # found first, in the working directory
    with process_server(EXPORT, cwd=tmp_path) as (url, _):
        (connection := connect(url)).request("POST", "/", json.dumps({"inputs": TEXTS}))
        assert_same_entities(json.load(connection.getresponse()), load_pipeline(EXPORT)(TEXTS), 1e-4)


def test_the_load_script(corpus_file, tmp_path):
    report = json.loads(run_python(ROOT / "scripts/load_test.py", EXPORT, corpus_file, "--requests=50", cwd=tmp_path))
    assert (report["requests"], len(report["server_memory_mb"])) == (50, 10) and "share_of_pipeline" in report
