"""What the benchmarks share. Cold is the first call, compiling included; warm is a later median."""

import time

import jax
import numpy as np


def seconds(function, *args):
    start = time.perf_counter()
    jax.block_until_ready(function(*args))
    return time.perf_counter() - start


def warm(function, *args, repeats=15):
    return np.median([seconds(function, *args) for _ in range(repeats)])


def compare(name, ours, theirs, repeats=3):
    cold, each = seconds(ours), warm(ours, repeats=2 * repeats - 1)
    peer = warm(theirs, repeats=repeats)
    times = f"cold {cold:5.1f} s   warm {each * 1e3:7.1f} ms   peer {peer * 1e3:8.1f} ms"
    print(f"{name:38} {times}   {peer / each:5.1f}x", flush=True)
