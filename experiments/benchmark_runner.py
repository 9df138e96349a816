"""What the runner adds to a bare jitted loop, and how its memory grows with the replicates.

    python experiments/benchmark_runner.py

The study is own_study/gumbel.py. Each figure is of a whole process, with nothing compiled before.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import jax
from own_study.gumbel import study

import copulax as cx


def bare(replicates, rows):
    """A jitted loop on each core, which keeps its results in memory and summarises nothing."""
    own, cores = study.at(n=rows, theta=2.0), len(os.sched_getaffinity(0))

    def replicate(key):
        data = own.simulate(key)
        return [fit(key, data) for fit in own.methods.values()]

    keys = jax.random.split(jax.random.key(1), (cores, replicates // cores))
    loop = jax.jit(lambda keys: jax.lax.map(replicate, keys)).lower(keys[0]).compile()
    with ThreadPoolExecutor(cores) as pool:
        list(pool.map(lambda own: jax.device_get(loop(own)), keys))


def runner(replicates, rows):
    with tempfile.TemporaryDirectory() as out:
        settings = {"n": rows, "theta": 2.0}
        cx.run_study(study, seed=1, replicates=replicates, settings=settings, out=out)


def measure(function, replicates, rows):
    command = [sys.executable, __file__, function.__name__, str(replicates), str(rows)]
    settings, start = os.environ | {"JAX_ENABLE_COMPILATION_CACHE": "false"}, time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, env=settings).pid, 0)
    figures = f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 2**10:.0f} MiB"
    print(f"{function.__name__:7}{replicates:,} of {rows} rows: {'failed' if status else figures}")


if __name__ == "__main__" and len(sys.argv) > 1:
    {"bare": bare, "runner": runner}[sys.argv[1]](*map(int, sys.argv[2:]))
elif __name__ == "__main__":
    for case in (bare, 200_000, 400), (runner, 200_000, 400), (runner, 1000, 400):
        measure(*case)
