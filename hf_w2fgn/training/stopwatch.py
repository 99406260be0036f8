"""How long a model has trained, over all its stages and the runs that it was resumed from."""

import json
import time
from pathlib import Path

RECORD_NAME = "training_time.json"


class Stopwatch:
    """`earlier` is None once a checkpoint with no record has made the total unknown."""

    def __init__(self) -> None:
        self.earlier: float | None = None
        self.started: float | None = None

    @property
    def seconds(self) -> float | None:
        running = 0.0 if self.started is None else time.monotonic() - self.started
        return None if self.earlier is None else self.earlier + running

    def start(self, checkpoint: Path | None) -> None:
        self.earlier, self.started = 0.0, time.monotonic()
        if checkpoint is not None:
            record = checkpoint / RECORD_NAME
            self.earlier = json.loads(record.read_bytes())["seconds"] if record.exists() else None

    def stop(self) -> None:
        self.earlier, self.started = self.seconds, None

    def save(self, folder: Path) -> None:
        (folder / RECORD_NAME).write_text(json.dumps({"seconds": self.seconds}))
