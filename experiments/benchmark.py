"""Time every estimator, kernel and prediction, beside its peer on the same cores.

    python experiments/benchmark.py                       # Everything; hours on two cores.
    python experiments/benchmark.py select_vine --sizes usual --interfaces eager

cold    the first call in a new process, with an empty compilation cache
cached  the first call in another new process, with the cache that the first one filled
warm    the median of later calls
ratio   the peer's warm time over ours; for samplers, of effective draws a second
GiB     the process's peak memory, before the peer runs

For the command line, cold and cached are the whole command's time. Needs the extra `benchmark`.
"""

import argparse
import importlib
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import jax
import numpy as np
import pandas as pd
from benchmarks import CASES, CORES, settled, timed

import copulax as cx

SIZES, INTERFACES = ("small", "usual", "large"), ("eager", "jitted", "command")
for _module in ("copulas", "longitudinal", "bayes", "regression", "polya"):
    importlib.import_module(f"benchmarks.{_module}")


def measure(name, size, interface, stage, folder):
    """Runs in a process of its own."""
    cx.enable_x64()
    warnings.simplefilter("ignore")
    build, _, sizes, _ = CASES[name]
    case = build(sizes[size])
    found = {
        "interfaces": ["eager"] + ["jitted"] * bool(case.jitted) + ["command"] * bool(case.config)
    }
    if case.config:
        Path(folder, "case.toml").write_text(f'data = "table.csv"\n{case.config[0]}')
        case.config[1].to_csv(Path(folder, "table.csv"), index=False)
    call = getattr(case, interface)
    found[stage], result = (None, None) if stage == "untimed" else timed(call)
    if stage == "cold":
        found["warm"] = settled(call, None)
        found["GiB"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        found["worth"] = float(case.worth(result))
    if stage == "cold" and interface == "eager" and case.peer:
        first, theirs = timed(case.peer)
        # A slow peer that compiles nothing needs no second call.
        plain = CASES[name][3].startswith(("pyvine", "NGBoost")) and first > 3
        found["peer"] = settled(case.peer, first if plain else None)
        found["peer's worth"] = float(case.worth(theirs))
    print(json.dumps(found))


def child(arguments, cache):
    settings = {
        "JAX_COMPILATION_CACHE_DIR": str(cache),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, env=os.environ | settings
    )


def in_process(name, size, interface, stage, folder):
    process = child([__file__, "--one", name, size, interface, stage, folder], folder / interface)
    output = process.communicate()[0]
    return {} if process.returncode else json.loads(output.splitlines()[-1])


def by_command(folder, stages):
    found = {}
    for stage in stages:
        arguments = ["-m", "copulax", "run", folder / "case.toml", "--out", folder / stage]
        start, process = time.perf_counter(), child(arguments, folder / "command")
        process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        if not status:
            found |= {stage: time.perf_counter() - start, "GiB": usage.ru_maxrss / 2**20}
    return found


def rows_of(name, size, interfaces, stages):
    _, kind, sizes, peer = CASES[name]
    with tempfile.TemporaryDirectory() as folder:
        folder = Path(folder)
        stage = "untimed" if set(interfaces) == {"command"} else "cold"
        first = in_process(name, size, "eager", stage, folder)
        for interface in (
            each for each in first.get("interfaces", ["eager"]) if each in interfaces
        ):
            if interface == "command":
                found = by_command(folder, stages)
            else:
                found = (
                    first
                    if interface == "eager"
                    else in_process(name, size, interface, "cold", folder)
                )
                if "cached" in stages:
                    found = found | in_process(name, size, interface, "cached", folder)
            row = {
                "case": name,
                "kind": kind,
                "size": size,
                "n": sizes[size],
                "interface": interface,
            }
            row |= {key: found.get(key) for key in ("cold", "cached", "warm", "GiB")}
            if "peer" in first and "warm" in found:
                ratio = first["peer"] / found["warm"] * found["worth"] / first["peer's worth"]
                row |= {"peer": first["peer"], "ratio": ratio, "of": peer}
            yield row


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("cases", nargs="*", default=list(CASES), help=" ".join(CASES))
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--no-cached", action="store_true", help="skip the second process")
    parser.add_argument("--out", type=Path, default=Path("results/benchmark.csv"))
    given = parser.parse_args()
    given.out.parent.mkdir(parents=True, exist_ok=True)
    print(f"JAX {jax.__version__}, {CORES} cores; times are in seconds")
    rows, stages = [], ["cold", "cached"][: 2 - given.no_cached]
    for name in given.cases:
        for size in given.sizes:
            for row in rows_of(name, size, given.interfaces, stages):
                figures = (f"{k} {v:.3g}" for k, v in row.items() if isinstance(v, float))
                print(f"{name:24}{size:6}{row['interface']:8}", *figures, sep="  ", flush=True)
                pd.DataFrame(rows := [*rows, row]).to_csv(given.out, index=False)
    table = pd.DataFrame(rows).reindex(columns=["kind", "size", "interface", "ratio"]).dropna()
    means = table.groupby(["kind", "size", "interface"]).ratio
    print(means.agg(geometric_mean=lambda own: np.exp(np.log(own).mean()), least="min").round(2))


if __name__ == "__main__":
    measure(*sys.argv[2:]) if sys.argv[1:2] == ["--one"] else main()
