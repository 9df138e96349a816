"""Runs that are killed, sharded or sent to workers give the summary of a plain one."""

import os
import signal
import sys
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest
from pandas.testing import assert_frame_equal

import copulax as cx
from tests.studies.means import study

CONFIG = f"""
kind = "own-study"
code = '{Path(__file__).with_name("means.py")}'
seed = 1
replicates = 250
chunk_size = 5
settings.draws = 400
grid.mu = [0, 2.5]
"""


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    out = tmp_path_factory.mktemp("plain")
    options = {"settings": {"draws": 400}, "grid": {"mu": [0, 2.5]}}
    cx.run_study(study, seed=1, replicates=250, out=out, **options)
    return out / "summary.csv"


@pytest.fixture
def start(tmp_path):
    (tmp_path / "study.toml").write_text(CONFIG)
    started = []

    def start(*arguments, **environment):
        command = [sys.executable, "-m", "copulax", "run", "study.toml", "--allow-code"]
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": "cache"} | environment
        arguments = [*command, "--out", "out", *arguments]
        started.append(psutil.Popen(arguments, cwd=tmp_path, env=environment))
        return started[-1]

    yield start
    for process in started:
        if process.poll() is None:
            process.kill()


def await_chunks(folder, count, process):
    while len(list(folder.glob("out/chunks/*.csv"))) < count:
        assert process.poll() is None
        time.sleep(0.005)


def test_an_interrupted_and_a_killed_run_continue(tmp_path, start, plain):
    for count, sign in [(3, signal.SIGINT), (30, signal.SIGKILL)]:
        await_chunks(tmp_path, count, process := start())
        process.send_signal(sign)
        assert process.wait() in (130, -signal.SIGKILL)
    kept = {path: path.stat().st_mtime_ns for path in tmp_path.glob("out/chunks/*.csv")}
    assert len(kept) < 100 and start().wait() == 0
    assert (tmp_path / "out/summary.csv").read_bytes() == plain.read_bytes()
    assert kept == {path: path.stat().st_mtime_ns for path in kept}


def test_four_devices(tmp_path, start, plain):
    assert start(XLA_FLAGS="--xla_force_host_platform_device_count=4").wait() == 0
    assert "4 × cpu" in (tmp_path / "out/run.json").read_text("utf-8")
    assert_frame_equal(pd.read_csv(tmp_path / "out/summary.csv"), pd.read_csv(plain), rtol=1e-12)


def test_two_workers_on_loopback_with_one_killed(tmp_path, start, plain):
    await_chunks(tmp_path, 2, process := start("--workers", "2"))
    workers = [child for child in process.children() if child.net_connections()]
    sockets = [each for own in (process, *workers) for each in own.net_connections()]
    assert len(workers) == 2 and {each.laddr.ip for each in sockets} == {"127.0.0.1"}
    workers[0].kill()
    assert len(list(tmp_path.glob("out/chunks/*.csv"))) < 100 and process.wait() == 0
    assert_frame_equal(pd.read_csv(tmp_path / "out/summary.csv"), pd.read_csv(plain), rtol=1e-12)


@pytest.mark.thorough
def test_a_running_scheduler(tmp_path, start, plain):
    import distributed

    from copulax.studies.cluster import _local

    with _local(distributed, 1) as cluster:
        assert start("--scheduler", cluster.scheduler_address).wait() == 0
    assert_frame_equal(pd.read_csv(tmp_path / "out/summary.csv"), pd.read_csv(plain), rtol=1e-12)


@pytest.mark.thorough
def test_memory_hardly_grows_with_the_replicates(start):
    def peak(replicates):
        settings = [f"replicates={replicates}", "settings.draws=2", "chunk_size=10000"]
        process = start(*(part for setting in settings for part in ("--set", setting)))
        return os.wait4(process.pid, 0)[2].ru_maxrss

    assert peak(1000) * 2 > peak(100_000)
