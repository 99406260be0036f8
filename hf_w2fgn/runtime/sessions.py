"""A session of ONNX Runtime that keeps to the cores it was given, and to the weights it was opened with."""

import math
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from ..core.errors import InputError

# For cgroups v2 and v1: the files that hold a container's CPU time, and then the period in which it may use that.
CGROUP = Path("/sys/fs/cgroup")
QUOTA_FILES = [("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")]

# Unless this is set before its import, ONNX Runtime stores a device id and sends usage data. Tracing imports it too.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def open_session(graph: str | bytes, threads: int | None = None, weights: Path | None = None) -> Any:
    """`weights` is the file of a graph that does not hold its own."""
    try:
        import onnxruntime
    except ImportError:
        raise InputError("This needs ONNX Runtime. Install it with: pip install onnxruntime") from None

    if os.environ.get("ORT_DISABLE_TELEMETRY") == "1":
        onnxruntime.disable_telemetry_events()  # all that can be done if it was imported earlier, or on Windows' ETW
    options = onnxruntime.SessionOptions()
    # With no count, it takes every core of the host and pins a thread to each.
    options.intra_op_num_threads = threads or default_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # other work needs the cores next
    options.log_severity_level = 3  # errors only: it warns of each constant that it removes
    if weights is not None:  # left to itself, it maps the file, and so follows any later change to it
        if not hasattr(options, "add_external_initializers_from_files_in_memory"):
            raise InputError("This export needs ONNX Runtime 1.24 or later. Upgrade it, or export the model again.")
        content = weights.read_bytes()  # it must outlast the making of the session, which copies it
        options.add_external_initializers_from_files_in_memory([weights.name], [content], [len(content)])
    slower = ["SkipLayerNormFusion"]  # than the two steps that it replaces
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"], disabled_optimizers=slower)


def default_threads() -> int:
    """OMP_NUM_THREADS, which launchers set and torch obeys, or else one for each core that this process may use."""
    inherited = os.environ.get("OMP_NUM_THREADS", "")
    if inherited.isdecimal() and int(inherited):
        return int(inherited)
    process = psutil.Process()
    allowed = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else None  # macOS has none
    counts = (psutil.cpu_count(logical=False), psutil.cpu_count(), allowed, _quota())
    return min(filter(None, counts), default=1)


def _quota() -> int | None:
    for names in QUOTA_FILES:
        with suppress(OSError, ValueError):  # there is no such cgroup, or its quota is "max"
            quota, period = (int(number) for name in names for number in (CGROUP / name).read_text().split())
            return math.ceil(quota / period) if quota > 0 else None
    return None
