import asyncio
import base64
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from threading import Timer
from unittest.mock import Mock

import pytest
from fastapi.testclient import TestClient
from helpers import TEXTS, assert_same_entities
from servers import PATIENCE

from hf_w2fgn import serve
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.core.processing_call import SELECTING, SPLITTING
from hf_w2fgn.runtime.chain import Chain
from hf_w2fgn.serving import guard
from hf_w2fgn.serving.app import create_app
from hf_w2fgn.serving.inference import Inference
from hf_w2fgn.serving.limits import Limits
from hf_w2fgn.serving.model import Model


@pytest.fixture
def client(model):
    limits = Limits(max_body_bytes=20_000, max_texts=6, max_text_length=9000, max_tokens=2000, max_queue=1)
    with TestClient(create_app(model, None, limits)) as client:
        yield client


def test_a_text_a_list_and_words(client, ner):
    def post(inputs, **parameters):
        return client.post("/", json={"inputs": inputs, "parameters": parameters}).json()

    assert_same_entities([post(TEXTS[1], aggregation_strategy="simple", batch_size=2)], [ner(TEXTS[1])])
    assert_same_entities(post(TEXTS, allow_overlaps=False), ner(TEXTS, allow_overlaps=False))
    assert_same_entities([post(TEXTS[0].split(), is_split_into_words=True)], [ner(TEXTS[0])])
    assert (post(""), post([]), post([" "])) == ([], [], [[]])


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 400, "not valid JSON"),
        (b'{"inputs": "a"', 400, "line 1 column 15"),
        (b'{"inputs": "\xff"}', 400, "UTF-8"),
        (b"[" * 15_000, 400, "nested too deeply"),
        (b'{"inputs": ' + b"9" * 5000 + b"}", 400, "not valid JSON"),
        (["a"], 400, "JSON object"),
        ({"text": "a"}, 400, "'text'"),
        ({"inputs": "a", "\ud83d": 1}, 400, "unknown field"),
        ({}, 400, '"inputs"'),
        ({"inputs": 1}, 400, '"inputs"'),
        ({"inputs": "a", "parameters": {"window_size": "50"}}, 400, "window_size"),
        ({"inputs": "a", "parameters": {"allow_gaps": "no"}}, 400, "allow_gaps"),
        ({"inputs": ["a", None]}, 400, "inputs[1]"),
        ({"inputs": "a\ud83d"}, 400, "lone surrogate, U+D83D"),
        ({"inputs": "a", "parameters": []}, 400, '"parameters"'),
        ({"inputs": "a", "parameters": {"self": 1, "\ud83d": 2}}, 400, "no option self"),
        ({"inputs": "a", "parameters": {"threshold": {"Nope": 0.5}}}, 400, "'Nope'"),
        ({"inputs": "a", "parameters": {"ignore_labels": ["Nope"]}}, 400, "'Nope'"),
        ({"inputs": ["a"], "parameters": {"is_split_into_words": True, "delimiter": " " * 17}}, 400, "delimiter"),
        ({"inputs": "a", "parameters": {"aggregation_strategy": "none"}}, 400, "aggregation_strategy"),
        ({"inputs": "a", "parameters": {"window_size": 500, "stride": 499}}, 400, "stride may be at most 31 "),
        ({"inputs": "a", "parameters": {"window_size": 20, "stride": 11}}, 400, "stride may be at most 10 "),
        ({"inputs": "a", "parameters": {"window_size": 513}}, 400, "window_size may be at most 512"),
        ({"inputs": "a" * 9001}, 413, "--max_text_length"),
        ({"inputs": [""] * 999, "parameters": {"is_split_into_words": True, "delimiter": " " * 16}}, 413, "length"),
        ({"inputs": "a. " * 1000}, 413, "--max_tokens"),
        ({"inputs": ["a"] * 7}, 413, "--max_texts"),
        ({"inputs": "a" * 20_000}, 413, "--max_body_bytes"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_is_named(client, body, status, cause, caplog):
    response = client.post("/", content=body if isinstance(body, bytes) else json.dumps(body))
    assert response.status_code == status and cause in response.json()["error"]
    assert caplog.text.count(f"Refused / ({status})") == 1 and (cause in caplog.text) == (status != 400)


def test_a_stride_in_tokens_widens_a_small_window(client, ner, model):
    text = " ".join([TEXTS[3], "Nothing to rport."] * 12)
    assert (model.settings["window_size"], model.settings["stride"]) == (32, 8)
    for given, added in [
        ({"stride": 20}, {"window_size": 40}),
        ({"stride": 16}, {}),
        ({"window_size": 5}, {"stride": 2}),
    ]:
        assert Inference(inputs=text, parameters=given).read(model, Limits()).call == ner.read_options(given | added)
    found = client.post("/", json={"inputs": text, "parameters": {"stride": 20}}).json()
    assert_same_entities([found], [ner(text, window_size=40, stride=20)], 1e-4)


def test_an_error_repeats_no_long_input(client):
    long = "x" * 5000
    bodies = [[long], {long: 1}, {"inputs": {long: long}}, {"inputs": "a", "parameters": long}]
    bodies += [{"inputs": "a", "parameters": {name: long}} for name in (long, "stride", "delimiter", "threshold")]
    for response in (client.post("/", json=body) for body in bodies):
        assert (response.status_code, [*response.json()]) == (400, ["error"]) and len(response.text) < 500


@pytest.mark.parametrize("kind", ["text/plain", "application/x-www-form-urlencoded", "multipart/form-data"])
def test_a_body_is_json_whatever_it_claims(client, kind):
    assert client.post("/", content=b'{"inputs": ""}', headers={"Content-Type": kind}).json() == []


def status_with_a_body_that_never_comes(app):
    sent = asyncio.Queue()
    scope = {"type": "http", "method": "POST", "path": "/", "query_string": b"", "headers": []}
    asyncio.run(asyncio.wait_for(app(scope, asyncio.Queue().get, sent.put), PATIENCE))
    return sent.get_nowait()["status"]


def test_the_key_is_checked_before_the_body_and_only_the_body_has_a_time_limit(model, client, watched, monkeypatch):
    monkeypatch.setattr(guard, "BODY_SECONDS", 0.1)
    assert status_with_a_body_that_never_comes(create_app(model, "key", Limits())) == 401
    assert status_with_a_body_that_never_comes(create_app(model, None, Limits())) == 408
    watched.gate.clear()
    Timer(0.4, watched.gate.set).start()
    assert client.post("/", json={"inputs": TEXTS[0]}).status_code == 200


def test_a_body_with_no_stated_length_is_limited_too(client):
    assert client.post("/", content=iter([b" " * 9000] * 3)).status_code == 413


def test_no_value_of_an_option_is_a_server_error(client):
    values = [None, True, -1, 0, 0.5, 3, 2**31 - 1, 10**30, float("nan"), "", "\ud83d", [], [[]], {}, {"LOC": []}]
    for name in [*SPLITTING, *SELECTING, "framework"]:
        for value in values:
            parameters = {"is_split_into_words": True, name: value}
            response = client.post("/", content=json.dumps({"inputs": ["Oslo", "knee"], "parameters": parameters}))
            assert response.status_code in (200, 400), parameters


def test_a_busy_server_answers_health_and_refuses_more_than_its_queue(client, watched, caplog):
    watched.gate.clear()
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(client.post, "/", json={"inputs": TEXTS[0]})
        assert watched.busy.wait(PATIENCE)
        refused = client.post("/", json={"inputs": TEXTS[0]})
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "1") and "--max_queue" in caplog.text
        assert client.get("/health").json() == {"status": "ok"}
        assert client.post("/setup", json={}).status_code == 400
        watched.gate.set()
    assert first.result().status_code == client.post("/", json={"inputs": TEXTS[0]}).status_code == 200


def test_a_failure_logs_no_text(client, caplog):
    response = client.post("/", json={"inputs": "boom confidential"})
    assert response.status_code == 500 and "RuntimeError" in caplog.text and "confidential" not in caplog.text
    assert client.post("/", json={"inputs": TEXTS[0]}).status_code == 200


def test_the_key(model, caplog):
    with TestClient(create_app(model, "s3:cret", Limits())) as client:
        paths = ("/", "/health", "/docs", "/openapi.json")
        assert {ask(path).status_code for path in paths for ask in (client.get, client.head)} == {200}
        assert client.head("/info").status_code == client.post("/s3?s3").status_code == 401
        posts = ["/", "/playground", "/setup", "/predict", "/webhook"]
        assert {client.post(path, json={"inputs": "a"}).status_code for path in posts} == {401}
        wrong = ["", "Bearer", "Bearer s3", "Basic ?", "Basic a", "Token s3:cret", "Bearer é".encode()]
        assert {client.get("/info", headers={"Authorization": value}).status_code for value in wrong} == {401}
        assert client.get("/info", headers={"Authorization": "bearer s3:cret"}).status_code == 200
        assert client.post("/", json={"inputs": "a"}, auth=("anyone", "s3:cret")).status_code == 200
        latin = b"Basic " + base64.b64encode("josé:s3:cret".encode("latin-1"))  # as Label Studio encodes it
        assert client.get("/info", headers={"Authorization": latin}).status_code == 200
        client.app.get("/new")(lambda: {})
        assert [client.get("/new", auth=auth).status_code for auth in (None, ("", "s3:cret"))] == [401, 200]
    log = "".join(record.message for record in caplog.records if record.name.startswith("hf_w2fgn"))
    assert "Refused /predict (401)" in log and "s3" not in log and "/webhook" not in log


@pytest.mark.parametrize("host", ["0.0.0.0", "0", "", "::"])
def test_listening_beyond_loopback_needs_a_key_or_consent(host, w2fgn, monkeypatch):
    bind = Mock(side_effect=OSError("stopped by the test"))
    monkeypatch.setattr("socket.create_server", bind)
    monkeypatch.setenv("W2FGN_API_KEY", " ")
    status, _, err = w2fgn("serve", "absent", "--host", host)
    with pytest.raises(InputError, match="W2FGN_API_KEY"):
        serve("absent", host=host)
    with pytest.raises(InputError, match="True or False"):
        serve("absent", host=host, allow_no_key="no")
    assert status == 2 and "--allow_no_key" in err and not bind.called
    for flags in (["--host=localhost"], ["--host=::1"], ["--host", host, "--allow_no_key"]):
        assert "stopped by the test" in w2fgn("serve", "absent", *flags)[2]
    monkeypatch.setenv("W2FGN_API_KEY", "key")
    assert "stopped by the test" in w2fgn("serve", "absent", "--host", host)[2]


def test_info_and_openapi(client, ner):
    info = client.get("/info").json()
    assert (info["types"], info["limits"]["max_texts"]) == (ner.processor.entity_types, 6)
    assert info["settings"]["window_size"] == ner.processor.window_size
    openapi = client.get("/openapi.json").json()
    schemas = {name: schema["properties"] for name, schema in openapi["components"]["schemas"].items()}
    assert schemas["Parameters"].keys() == {*SPLITTING, *SELECTING}
    response = client.post("/", json={name: field["examples"][0] for name, field in schemas["Inference"].items()})
    assert response.status_code == 200 and "422" not in openapi["paths"]["/"]["post"]["responses"]
    assert ner(TEXTS[0])[0].keys() <= schemas["Entity"].keys()
    assert client.get("/nowhere").json() == {"error": "Not Found"}


def test_a_type_that_a_request_does_not_name_keeps_the_servers_threshold(ner, checkpoint):
    threshold = (
        Model(Chain(ner, threshold=0.8), checkpoint).read_options({"threshold": {"LOC": 0.1}}).decoding.threshold
    )
    assert threshold == dict.fromkeys(ner.processor.entity_types, 0.8) | {"LOC": 0.1}


def test_the_version_follows_the_files_and_the_settings(ner, checkpoint, tmp_path):
    folder = shutil.copytree(checkpoint, tmp_path / "mine")
    first = Model(Chain(ner), folder).version
    shutil.copytree(checkpoint, folder / "checkpoint-5")
    assert (
        first.startswith("mine-")
        and first == Model(Chain(ner), folder).version != Model(Chain(ner, threshold=0.7), folder).version
    )
    (folder / "model.safetensors").write_bytes(b"other")
    assert Model(Chain(ner), folder).version != first


def test_a_hub_id_has_the_files_of_its_snapshot(ner, checkpoint, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    shutil.copytree(checkpoint, tmp_path / f"models--me--{checkpoint.name}/snapshots" / ("a" * 40))
    (tmp_path / f"models--me--{checkpoint.name}/refs").mkdir()
    (tmp_path / f"models--me--{checkpoint.name}/refs/main").write_text("a" * 40)
    assert Model(Chain(ner), f"me/{checkpoint.name}").version == Model(Chain(ner), checkpoint).version
