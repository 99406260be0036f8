"""Start `w2fgn serve` on loopback, send it one text a request from several clients, and report how it does."""

import argparse
import http.client
import json
import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle, islice

import numpy as np
import psutil

from hf_w2fgn import load_pipeline
from hf_w2fgn.corpus.loading import read_corpus
from hf_w2fgn.serving.limits import KEY_VARIABLE, Limits

MAX_REQUESTS = 100_000
WARM_UP = 64
MEMORY_SAMPLES = 10


@contextmanager
def running_server(model: str) -> Iterator[tuple[int, psutil.Process]]:
    command = [sys.executable, "-m", "hf_w2fgn", "serve", model, "--port=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | {KEY_VARIABLE: ""}) as server:
        try:
            log = ""
            for line in server.stderr or ():
                log += line
                if found := re.search(r"http://127\.0\.0\.1:(\d+)", line):
                    yield int(found[1]), psutil.Process(server.pid)
                    return
            sys.exit(f"The server did not start:\n{log}")
        finally:
            server.terminate()


def load(port: int, server: psutil.Process, texts: Sequence[str], clients: int) -> tuple[list[float], list[int]]:
    """Each request's seconds, and the server's resident megabytes at equal steps. A failed request ends the run."""
    local, memory, step = threading.local(), [], max(len(texts) // MEMORY_SAMPLES, 1)

    def send(number: int, text: str) -> float:
        if not hasattr(local, "connection"):
            local.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=300)
        start = time.perf_counter()
        local.connection.request("POST", "/", json.dumps({"inputs": text}).encode())
        response = local.connection.getresponse()
        reply, seconds = response.read(), time.perf_counter() - start
        if response.status != 200:
            raise RuntimeError(f"The server answered {response.status}: {reply.decode()}")
        if number % step == 0:
            memory.append(server.memory_info().rss // 10**6)
        return seconds

    with ThreadPoolExecutor(clients) as pool:
        return list(pool.map(send, range(1, len(texts) + 1), texts)), memory


def pipeline_rate(model: str, texts: list[str]) -> float:
    pipeline = load_pipeline(model)
    pipeline(texts[:WARM_UP])
    start = time.perf_counter()
    pipeline(texts)
    return len(texts) / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("corpus", help="its texts are sent in order, and again if there are too few")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--requests", type=int, default=1000)
    parser.add_argument("--no_baseline", action="store_true", help="do not time the pipeline on the same texts")
    args = parser.parse_args()
    if not (1 <= args.clients <= Limits.max_queue and 1 <= args.requests <= MAX_REQUESTS):
        parser.error(f"give 1 to {Limits.max_queue} clients and 1 to {MAX_REQUESTS} requests")
    texts = list(islice(cycle(record.text for record in read_corpus(args.corpus)), args.requests))

    with running_server(args.model) as (port, server):
        load(port, server, texts[:WARM_UP], args.clients)
        start = time.perf_counter()
        seconds, memory = load(port, server, texts, args.clients)
        rate = len(texts) / (time.perf_counter() - start)
    report = {
        "requests": len(seconds),
        "clients": args.clients,
        "texts_per_second": round(rate, 1),
        "latency_ms": {f"p{share}": round(1000 * np.percentile(seconds, share), 1) for share in (50, 95, 99)},
        "server_memory_mb": memory,
    }
    if not args.no_baseline:
        batched = pipeline_rate(args.model, texts)
        report |= {"pipeline_texts_per_second": round(batched, 1), "share_of_pipeline": round(rate / batched, 3)}
    print(json.dumps(report))


if __name__ == "__main__":
    main()
