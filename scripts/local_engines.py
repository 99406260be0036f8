"""Spark and Ray with two workers on this machine, bound to loopback."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

LOOPBACK = "127.0.0.1"
# For a busy machine.
PATIENT_RAY = {"worker_niceness": 0, "raylet_start_wait_time_s": 300, "worker_register_timeout_seconds": 300}
PATIENT_RAY |= {"agent_register_timeout_ms": 300_000}


@contextmanager
def local_spark() -> Iterator[Any]:
    """Each of the two executors is a process of its own."""
    import pyspark
    from pyspark.sql import SparkSession

    home = Path(pyspark.__file__).parent
    variables = {"SPARK_LOCAL_IP": LOOPBACK, "SPARK_LOCAL_HOSTNAME": LOOPBACK, "PYSPARK_PYTHON": sys.executable}
    variables |= {"SPARK_HOME": str(home), "SPARK_SCALA_VERSION": "2.13"}
    settings = {"driver.host": LOOPBACK, "driver.bindAddress": LOOPBACK, "ui.enabled": "false"}
    settings |= {"master.rest.enabled": "false", "ui.showConsoleProgress": "false", "network.timeout": "600s"}
    settings |= {"scheduler.minRegisteredResourcesRatio": "1", "scheduler.maxRegisteredResourcesWaitingTime": "300s"}
    settings |= {"cores.max": "2"}
    with patch.dict(os.environ, variables):
        builder = SparkSession.builder.master("local-cluster[2,1,1024]")
        with builder.config(map={f"spark.{name}": value for name, value in settings.items()}).getOrCreate() as spark:
            yield spark


@contextmanager
def local_ray(gpus: int = 0) -> Iterator[Any]:
    with tempfile.TemporaryDirectory() as home:
        # Without this file Ray asks the clouds' metadata addresses where it runs, even with its statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
        variables = {"HOME": home, "RAY_USAGE_STATS_ENABLED": "0", "AWS_EC2_METADATA_DISABLED": "true"}
        variables["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on any system, this keeps it to loopback
        variables |= {f"RAY_{name}": str(value) for name, value in PATIENT_RAY.items()}
        with patch.dict(os.environ, variables):
            import ray

            with ray.init(
                "local", num_cpus=2 + gpus, num_gpus=gpus, include_dashboard=False, object_store_memory=1 << 29
            ):
                ray.data.DataContext.get_current().enable_progress_bars = False
                yield ray
