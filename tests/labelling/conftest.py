import json
import threading
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

KNOWN = {"aspirin": "Drug", "headache": "Symptom", "头痛": "Symptom"}


class Mock(ThreadingHTTPServer):
    """A chat server that knows a few words. `fault(text)` may give a status, an answer, a whole body or "hang".

    `judge(messages)` may give a status and the fields of its error.
    """

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.fault, self.headers, self.closing = [], lambda text: None, {}, threading.Event()
        self.judge, self.context = lambda messages: None, 10**9

    def tokens_read(self, messages):
        """A token is a word. As in Ollama, the oldest messages after the system's go until the rest fit the context."""
        system, *others = (len(message["content"].split()) for message in messages)
        while others[1:] and system + sum(others) > self.context:
            del others[0]
        return system + sum(others)

    def asked(self):
        """The texts since the last call."""
        requests, self.requests = self.requests, []
        return sorted(request["messages"][-1]["content"] for request in requests)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.requests.append(body | {"headers": headers, "path": self.path})
        text = body["messages"][-1]["content"]
        fault, status = self.server.judge(body["messages"]) or self.server.fault(text), 200
        if fault == "hang":
            self.server.closing.wait()
        if fault in ("hang", "drop"):
            return
        if isinstance(fault, tuple):
            status, reply = fault[0], {"error": {"message": text} | fault[1]}
        elif isinstance(fault, int):
            status, reply = fault, {"error": {"message": f"{text} {headers}", "param": "temperature"}}
        else:
            items = [{"type": type, "quote": word} for word, type in KNOWN.items() if word in text]
            content = fault if isinstance(fault, str | list) and fault != "cut" else json.dumps({"entities": items})
            choice = {"message": {"content": content}, "finish_reason": "length" if fault == "cut" else "stop"}
            reply = {"choices": [choice], "usage": {"prompt_tokens": self.server.tokens_read(body["messages"])}}
        data = fault if isinstance(fault, bytes) else json.dumps(reply).encode()
        usual = {"Content-Type": "application/json", "Content-Length": len(data), "Retry-After": "0.001"}
        with suppress(OSError):
            self.send_response(status)
            for name, value in (usual | self.server.headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *args):
        pass


@contextmanager
def running():
    with Mock() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def start_mock(monkeypatch):
    monkeypatch.delenv("W2FGN_LLM_KEY", raising=False)
    with ExitStack() as stack:
        yield lambda: stack.enter_context(running())


@pytest.fixture
def mock(start_mock):
    return start_mock()
