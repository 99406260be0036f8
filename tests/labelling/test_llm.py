"""`label --llm` against a mock on loopback, and once against a real server."""

import json
import logging
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest
from helpers import ROOT

from hf_w2fgn.corpus.loading import read_corpus
from hf_w2fgn.labelling import client
from hf_w2fgn.labelling.llm import label_with_llm

pytestmark = pytest.mark.process

PATIENCE = 120  # seconds; only a failing test waits so long
TYPES = {"Drug": "a medicine", "Symptom": "a complaint"}
DESCRIBE = ["--describe", "Drug=a medicine", "Symptom=a complaint"]
NOTES = ["Took aspirin for a headache.", "Nothing new.", "Mira Holt has a headache.", "昨日头痛"]
WORDS = [["aspirin", "headache"], [], ["headache"], ["头痛"]]
EXAMPLE = {"text": "Gave warfarin.", "entities": [{"entity_group": "Drug", "start": 5, "end": 13}]}
GUIDE = (ROOT / "docs/llm.md").read_text(encoding="utf-8")


@pytest.fixture(autouse=True)
def notes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("notes.txt").write_text("\n".join(NOTES), encoding="utf-8")
    Path("examples.jsonl").write_text(json.dumps(EXAMPLE))


@pytest.fixture
def label(w2fgn, mock, caplog):
    """Gives the exit status, and all that was printed or logged."""

    def label(*flags, output="out.jsonl"):
        caplog.clear()
        caplog.set_level(logging.DEBUG)
        usual = ["--llm", mock.url, "--llm_model", "m", *DESCRIBE, "--output", output]
        status, out, err = w2fgn("label", "notes.txt", *usual, *flags)
        return status, out + err + caplog.text

    return label


def records(name="out.jsonl"):
    return [json.loads(line) for line in Path(name).read_text(encoding="utf-8").splitlines()]


def words(documents):
    return [row["entities"] and [entity["word"] for entity in row["entities"]] for row in documents]


def on_mira(fault):
    return lambda text: fault if "Mira" in text else None


def wait_for(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_texts_are_labelled_with_no_key(label, mock):
    assert label("--examples", "examples.jsonl", "--llm_options", '{"temperature": 0}')[0] == 0
    assert words(records()) == WORDS
    assert records()[3] == {
        "text": "昨日头痛",
        "annotated_types": ["Drug", "Symptom"],
        "entities": [{"entity_group": "Symptom", "word": "头痛", "start": 2, "end": 4, "spans": [[2, 4]]}],
    }
    request = mock.requests[0]
    assert (request["path"], request["model"], request["temperature"]) == ("/v1/chat/completions", "m", 0)
    assert "authorization" not in request["headers"]
    system, question, answer, _ = (message["content"] for message in request["messages"])
    assert "- Drug: a medicine\n- Symptom: a complaint" in system and question == "Gave warfarin."
    assert json.loads(answer) == {"entities": [{"type": "Drug", "quote": "warfarin", "context": "Gave warfarin."}]}
    assert not re.search("Mira|aspirin", Path("out.jsonl.answers").read_text())


@pytest.mark.parametrize(
    ("fault", "tries", "cause"),
    [
        (429, 2, "HTTP 429"),
        (500, 2, "HTTP 500"),
        (400, 1, "HTTP 400"),
        ("hang", 2, "no answer in 1 seconds"),
        ("drop", 2, "lost the connection"),
        ("cut", 1, "cut off"),
        ("Sorry, Mira.", 1, "not the JSON"),
        ('[{"type": "Symptom", "quote": "Kopfweh"}]', 1, "only quotes that are not in the text"),
        (b'{"choices": [{"message": {"content": null}}]}', 1, "refusal"),
        (b"<html>Mira", 1, "no chat completion"),
    ],
)
def test_a_failure_leaves_its_text_unannotated_until_a_rerun(fault, tries, cause, label, mock, monkeypatch):
    monkeypatch.setattr(client, "RETRIES", 1)
    monkeypatch.setenv("W2FGN_LLM_KEY", "top-secret\n")
    mock.fault = on_mira(fault)
    status, log = label(*["--llm_timeout", 1] * (fault == "hang"), *["--llm_concurrency", 1] * (fault == 400))
    assert status == 2 and cause in log and "1 of 4 texts are left unannotated" in log
    assert "Mira" not in log and "top-secret" not in log
    assert mock.requests[0]["headers"]["authorization"] == "Bearer top-secret"
    assert records()[2] == {"text": NOTES[2], "entities": None} and mock.asked().count(NOTES[2]) == tries
    mock.fault = on_mira(None)
    assert label("--llm_options", '{"max_tokens": 4000}')[0] == 0
    assert mock.asked() == [NOTES[2]] and words(records()) == WORDS


def test_content_in_blocks_is_read_without_its_thoughts(label, mock):
    answer = '{"entities": [{"type": "Symptom", "quote": "headache"}]}'
    blocks = [{"type": "text", "text": part} for part in (answer[:9], answer[9:])]
    mock.fault = on_mira([{"type": "thinking", "text": '{"entities": []}'}, *blocks])
    assert label()[0] == 0 and words(records()) == WORDS


@pytest.mark.parametrize("status", [400, 500])
def test_a_server_that_takes_no_system_message_gets_none(label, mock, monkeypatch, status):
    monkeypatch.setattr(client, "RETRIES", 0)
    mock.judge = lambda messages: messages[0]["role"] == "system" and (status, {"message": "System role not supported"})
    assert label("--llm_concurrency", 1, "--examples", "examples.jsonl")[0] == 0 and words(records()) == WORDS
    refused, *others = (request["messages"] for request in mock.requests)
    assert len(others) == 4 and others[0][0]["content"] == refused[0]["content"]
    assert [message["role"] for message in others[0]] == ["user", "assistant", "user", "assistant", "user"]


def test_answers_from_another_query_are_not_used(label, mock):
    for deployment, asked in (("a", 4), ("b", 4), ("a", 0)):
        assert label("--llm", f"{mock.url}?deployment={deployment}")[0] == 0
        assert len(mock.asked()) == asked


@pytest.mark.parametrize("concurrency", [1, 8])
def test_equal_texts_are_asked_for_once(mock, concurrency):
    assert words(label_with_llm(NOTES * 100, mock.url, "m", TYPES, concurrency=concurrency)) == WORDS * 100
    assert mock.asked() == sorted(NOTES)


@pytest.mark.parametrize(("context", "labelled"), [(10**6, 20), (2000, 0), (None, 9)])
def test_a_text_is_labelled_only_if_the_model_saw_every_example(mock, caplog, context, labelled):
    examples = [EXAMPLE | {"text": f"Gave warfarin. {'so ' * 200}{number}"} for number in range(10)]
    texts = [f"aspirin {'so ' * number}" for number in range(20)]
    label_with_llm(texts[8:9], mock.url, "m", TYPES, examples=examples)
    mock.context = context or mock.tokens_read(mock.requests[0]["messages"])
    mock.asked()
    found = label_with_llm(texts, mock.url, "m", TYPES, examples=examples, concurrency=1)
    assert words(found) == [["aspirin"]] * labelled + [None] * (20 - labelled)
    assert ("not shown all the examples" in caplog.text) == (labelled < 20)
    assert labelled < 20 or len(mock.asked()) <= 24


@pytest.mark.parametrize(
    ("status", "error", "advice", "asked"),
    [
        (429, {"code": "insufficient_quota"}, "quota or credit is spent", 1),
        (402, {}, "quota or credit is spent", 1),
        (400, {"code": "context_length_exceeded"}, "fewer or shorter --examples", 4),
        (400, {"message": "This model's maximum context length is 4096 tokens."}, "fewer or shorter --examples", 4),
        (413, {}, "fewer or shorter --examples", 4),
    ],
)
def test_a_spent_quota_and_an_overflow_get_their_own_advice_and_no_retry(label, mock, status, error, advice, asked):
    mock.judge = lambda messages: (status, error)
    status, log = label("--llm_concurrency", 1)
    assert status == 2 and advice in log and "--llm_concurrency" not in log and "model's name" not in log
    assert len(mock.asked()) == asked


def test_a_busy_server_is_tried_again(label, mock):
    faults = iter([429, 500, 503])
    mock.fault = lambda text: next(faults, None) if "Mira" in text else None
    assert label()[0] == 0 and words(records()) == WORDS


def test_quotes_that_cannot_be_used_are_counted(label, mock):
    quotes = [("symptom", "HEADACHE"), ("Symptom", "fever"), ("Drug", "Tylenol"), ("Person", "Mira")]
    mock.fault = on_mira(json.dumps([{"type": type, "quote": quote} for type, quote in quotes]))
    status, log = label()
    assert (status, words(records())) == (0, WORDS) and records()[2]["entities"][0]["entity_group"] == "Symptom"
    assert "2 quotes are not in their text" in log and "1 quotes have a type that is not described" in log


def test_other_settings_share_no_answers(label, mock, start_mock):
    label()
    assert len(mock.asked()) == 4
    others = [["--llm_model", "n"], ["--describe", "Dose=an amount"], ["--examples", "examples.jsonl"]]
    for flags in [*others, ["--llm_options", '{"temperature": 1}']]:
        assert label(*flags)[0] == 0 and len(mock.asked()) == 4
    assert label("--llm", (other := start_mock()).url)[0] == 0 and len(other.asked()) == 4
    mock.fault = on_mira("Sorry.")
    assert label("--llm_model", "o")[0] == 2 and records()[2]["entities"] is None and mock.asked()
    Path("notes.txt").write_text("\n".join(["More aspirin.", *NOTES]), encoding="utf-8")
    assert label("--llm", f"{mock.url}/chat/completions/")[0] == 0
    assert mock.asked() == ["More aspirin."] and words(records()) == [["aspirin"], *WORDS]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_keeps_the_answers_behind_a_hung_request(stop, label, mock):
    mock.fault = lambda text: "hang" if text == NOTES[0] else None
    Path("out.jsonl").write_text("earlier")
    answers = Path("out.jsonl.answers")
    flags = ["notes.txt", "--llm", mock.url, "--llm_model", "m", *DESCRIBE, "--output", "out.jsonl"]
    code = "import signal, sys; signal.signal(2, signal.default_int_handler); sys.modules['torch'] = None"
    code += "; from hf_w2fgn.cli.main import main; sys.exit(main())"
    with subprocess.Popen([sys.executable, "-c", code, "label", *flags], env=os.environ | {"PYTHONPATH": ROOT}) as run:
        try:
            wait_for(lambda: answers.exists() and answers.read_text().count("\n") == 4 == len(mock.requests))
            run.send_signal(stop)
            assert run.wait(PATIENCE) == (130 if stop == signal.SIGINT else -stop)
        finally:
            run.kill()
    assert Path("out.jsonl").read_text() == "earlier" and mock.asked()
    answers.write_text(answers.read_text() + '["half a ro')
    mock.fault = on_mira(None)
    assert label()[0] == 0 and mock.asked() == [NOTES[0]] and words(records()) == WORDS
    assert label()[0] == 0 and mock.asked() == []


def test_a_long_text_needs_all_its_parts(mock):
    text = " ".join(f"On day {day} she took aspirin." if day != 60 else "Mira left." for day in range(120))
    mock.fault = on_mira("cut")
    assert words(label_with_llm([text], mock.url, "m", TYPES, answers_file="saved")) == [None]
    first, mock.fault = mock.asked(), on_mira(None)
    (document,) = label_with_llm(text, mock.url, "m", TYPES, answers_file="saved")
    assert len(first) > 3 and mock.asked() == [part for part in first if "Mira" in part]
    assert [entity["start"] for entity in document["entities"]] == [
        match.start() for match in re.finditer("aspirin", text)
    ]


def test_a_few_requests_run_at_a_time_and_the_order_stays(mock):
    together, running, counts = threading.Barrier(3), set(), []

    def meet(text):
        running.add(text)
        together.wait(PATIENCE)
        counts.append(len(running))
        together.wait(PATIENCE)
        running.remove(text)

    mock.fault = meet
    given = [{"id": number, "text": f"{number} aspirin"} for number in range(9)] + [{"id": 9, "text": " "}]
    found = label_with_llm(given, mock.url, "m", TYPES, concurrency=3)
    assert [row["id"] for row in found] == list(range(10)) and words(found) == [["aspirin"]] * 9 + [[]]
    assert counts == [3] * 9


@pytest.mark.parametrize(("fault", "good"), [(500, 1), (400, 0)])
def test_a_server_that_keeps_failing_is_left_alone(fault, good, mock, monkeypatch):
    monkeypatch.setattr(client, "RETRIES", 0)
    mock.fault = lambda text: None if int(text) < good else fault
    found = label_with_llm(map(str, range(500)), mock.url, "m", TYPES, concurrency=1)
    assert words(found) == [[]] * good + [None] * (500 - good) and len(mock.asked()) < 100


def test_rejected_texts_do_not_hold_up_the_rest(mock):
    mock.fault = on_mira(400)
    found = label_with_llm(["Fine.", *["Mira"] * 80, "aspirin"], mock.url, "m", TYPES, concurrency=1)
    assert words(found) == [[], *[None] * 80, ["aspirin"]]


@pytest.mark.parametrize(
    ("fault", "fix"),
    [(401, "W2FGN_LLM_KEY"), (404, "/v1"), (307, "Redirects"), (400, 'about "temperature"'), ("No.", "No text was")],
)
def test_a_run_with_no_result_keeps_the_earlier_output(fault, fix, label, mock, start_mock):
    elsewhere = start_mock()
    mock.fault, mock.headers = lambda text: fault, {"Location": f"{elsewhere.url}/chat/completions"}
    Path("out.jsonl").write_text("earlier")
    status, log = label("--llm_options", '{"temperature": 0}')
    assert status == 2 and fix in log and elsewhere.asked() == []
    assert Path("out.jsonl").read_text() == "earlier" and [path.name for path in Path().glob("out*")] == ["out.jsonl"]


def test_a_closed_port_is_named(label, monkeypatch):
    monkeypatch.setattr(client, "RETRIES", 0)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        status, log = label("--llm", f"http://127.0.0.1:{closed.getsockname()[1]}/v1")
    assert status == 2 and "could not reach" in log and not Path("out.jsonl").exists()


def test_the_environment_adds_no_address_and_no_secret(label, mock, start_mock, monkeypatch):
    elsewhere = start_mock()
    for name in ("OPENAI_BASE_URL", "HTTP_PROXY", "http_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, elsewhere.url)
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "secret")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: secret\nAuthorization: Bearer secret")
    assert label("--llm", f"{mock.url}?api-version=1")[0] == 0 and elsewhere.asked() == []
    assert mock.requests[0]["path"] == "/v1/chat/completions?api-version=1" and "secret" not in str(mock.requests)


@pytest.mark.parametrize(
    ("to", "flags"),
    [("columns", ["--allow_loss"]), ("pubtator", []), ("csv", ["--with_text"]), ("doccano", []), ("brat", [])],
)
def test_no_format_shows_a_failed_text_as_empty(to, flags, label, mock):
    mock.fault = on_mira("Sorry.")
    assert label("--to", to, *flags, output=f"out.{to}")[0] == 2 and mock.asked()
    assert [len(document.entities) for document in read_corpus(f"out.{to}")] == [2, 0, 1]
    mock.fault = on_mira(None)
    Path(f"out.{to}").rename("old")
    assert label("--to", to, *flags, output=f"out.{to}")[0] == 0 and mock.asked() == [NOTES[2]]


def test_types_are_selected_and_renamed(label):
    assert label("--types", "Drug", "--rename_types", "Drug=MED")[0] == 0
    assert records()[0]["annotated_types"] == ["MED"] and words(records()) == [["aspirin"], [], [], []]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--llm", "127.0.0.1/v1"], "whole address"),
        (["--llm", "{url}", "--llm_model", ""], "needs --llm_model"),
        (["--llm", "http://me:secret@{host}"], "no user name or password"),
        (["--describe", "Dose=an", "amount"], "'amount' has no description"),
        (["--describe", "drug=a pill"], "twice"),
        (["--llm_options", "temperature=0"], "JSON object"),
        (["--llm_options", '{{"stream": true}}'], 'cannot set "stream"'),
        (["--llm_concurrency", "0"], "at least 1"),
        (["--llm_timeout", "nan"], "number of seconds"),
        (["--examples", "incomplete.jsonl"], "not fully annotated"),
        (["--examples", "lower.jsonl"], "Describe those names"),
        (["--examples", "long.jsonl"], "at most 50,000"),
        (["--examples", "examples.jsonl", "--output", "examples.jsonl"], "is the input"),
        (["--output", "mine"], "holds something else"),
    ],
)
def test_a_mistake_is_refused_before_any_request(flags, message, label, mock):
    Path("incomplete.jsonl").write_text(json.dumps(EXAMPLE | {"annotated_types": []}))
    Path("lower.jsonl").write_text(json.dumps(EXAMPLE).replace("Drug", "drug"))
    Path("long.jsonl").write_text(json.dumps(EXAMPLE | {"text": EXAMPLE["text"] * 4000}))
    Path("mine.answers").write_text("42")
    status, log = label(*(flag.format(url=mock.url, host=mock.url.removeprefix("http://")) for flag in flags))
    assert status == 2 and message in log and "secret" not in log and mock.asked() == []


def test_a_proxy_of_an_unknown_kind_is_named(label, mock, monkeypatch):
    monkeypatch.setenv("https_proxy", mock.url.replace("http://", "socks://me:secret@"))
    status, log = label("--llm", mock.url.replace("http:", "https:"))
    assert status == 2 and "HTTPS_PROXY" in log and "secret" not in log


def test_the_missing_extra_is_named(label, monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    assert "pip install '.[llm]'" in label()[1]


def test_the_guide_runs(w2fgn, mock):
    guide = GUIDE.replace("http://localhost:8000/v1", mock.url).replace("\\\n", "")
    gold = {"text": "warfarin, aspirin", "entities": [{"entity_group": "Drug", "start": 0, "end": 8}]}
    gold["entities"].append({"entity_group": "Drug", "start": 10, "end": 17})
    Path("gold.jsonl").write_text(json.dumps(gold))
    results = [w2fgn(*shlex.split(line)) for line in re.findall("(?m)^w2fgn (.*)", guide)]
    assert [status for status, _, _ in results] == [0, 0, 0] and "66.67" in results[-1][1]
    exec(re.search("```py\n(.*?)```", guide, re.DOTALL)[1], names := {})
    assert words(names["documents"]) == WORDS[:1]


@pytest.mark.slow
def test_a_real_server_speaks_the_protocol(w2fgn, monkeypatch):
    """The model is too small to label well. With these examples it keeps to the form."""
    monkeypatch.delenv("W2FGN_LLM_KEY", raising=False)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    model, url = "HuggingFaceTB/SmolLM2-135M-Instruct", f"http://127.0.0.1:{port}"
    command = [Path(sys.executable).with_name("transformers"), "serve", model, "--host=127.0.0.1", f"--port={port}"]
    examples = [EXAMPLE, EXAMPLE | {"text": "Took morphine."}]
    Path("examples.jsonl").write_text("\n".join(map(json.dumps, examples)))
    Path("notes.txt").write_text("Took aspirin.")

    def is_up():
        assert server.poll() is None
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with suppress(OSError), direct.open(f"{url}/health", timeout=PATIENCE):
            return True

    def label(max_tokens):
        flags = ["--llm", f"{url}/v1", "--llm_model", model, "--describe", "Drug=a medicine", "--output", "out.jsonl"]
        options = json.dumps({"temperature": 0, "max_tokens": max_tokens})
        return w2fgn("label", "notes.txt", *flags, "--examples", "examples.jsonl", "--llm_options", options)[0]

    with subprocess.Popen([*command, "--device=cpu", "--dtype=float32"]) as server:
        try:
            wait_for(is_up, 900)
            assert label(3) == 2 and words(records()) == [None]
            assert label(60) == 0 and words(records()) == [["aspirin"]]
        finally:
            server.kill()
