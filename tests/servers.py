"""Servers on loopback, and a tagger that a test can hold up."""

import re
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager

from hf_w2fgn.core.tagger import Tagger
from hf_w2fgn.serving.app import create_app
from hf_w2fgn.serving.http_server import HttpServer
from hf_w2fgn.serving.limits import Limits

PATIENCE = 120  # seconds; only a failing test waits so long


class Watched(Tagger):
    """It records its batches, and runs none while `gate` is clear. A window with the word "boom" fails."""

    def __init__(self, ner):
        super().__init__(ner.processor, ner._network)
        self.batches, self.gate, self.busy = [], threading.Event(), threading.Event()
        self.gate.set()

    def run_batch(self, rows, searches):
        self.batches.append(texts := ["".join(word.text for word in row).strip() for row in rows])
        self.busy.set()
        assert self.gate.wait(PATIENCE)
        if any("boom" in text for text in texts):
            raise RuntimeError(texts)
        return super().run_batch(rows, searches)


@contextmanager
def thread_server(model, key=None, **limits):
    """Yield the address of a server in this process."""
    server = HttpServer(create_app(model, key, Limits(**limits)))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join(PATIENCE)
            assert not thread.is_alive()


@contextmanager
def process_server(*argv, **options):
    """Yield the address and the process of `w2fgn serve`, whose standard error is left to read."""
    command = [sys.executable, "-m", "hf_w2fgn", "serve", *map(str, argv), "--port=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            log = ""
            while not (found := re.search(r"http://127\.0\.0\.1:\d+", log)):
                log += (line := process.stderr.readline())
                assert line, log
            yield found[0], process
        finally:
            process.kill()
