"""The figures that matter on a GPU, in under eight minutes.

    python experiments/benchmark_gpu.py [PART ...] [--scale 0.01]

Each part has its own process, an empty compilation cache and a time limit. The peer, pyvinecopulib,
is timed on less data and scaled up. `--scale` shrinks the work, to try the script on a CPU.
`studies` gives seconds a replicate; run it with JAX_PLATFORMS=cpu too for the ratio.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import jax
import numpy as np
import pyvinecopulib as pv
from benchmarks import CORES, settled, timed
from benchmarks.copulas import PARAMS, bicop, peer_vine
from benchmarks.longitudinal import peer_fit

import copulax as cx
from copulax.studies import catalogue
from copulax.studies.config import load_config
from copulax.studies.designs.panels import blank
from copulax.studies.launch import launch

STUDIES = {
    "hierarchical": (400, ["only=['3-1-200']"]),
    "grouping": (300, ["only=['high-100']"]),
    "polya-sampler-inference": (400, ["only=['gamma']"]),
    "polya-regression-quick": (24, ["methods=['gaussian']"]),
}


def show(name, call, peer):
    cold, warm = timed(call)[0], settled(call, None, allowed=1)
    print(
        f"  {name}: cold {cold:.1f} s, warm {warm:.4g} s, {peer / warm:,.0f}x the peer", flush=True
    )


def densities(scale):
    """At 2e7 points on the device, against one thread."""
    u = jax.random.uniform(jax.random.key(0), (int(2e7 * scale), 2))
    some = np.asfortranarray(u[:100_000])
    for family, params in PARAMS.items():
        peer = timed(partial(bicop(family).pdf, some))[0] * len(u) / len(some)
        show(family, partial(cx.pair(family, params).log_prob, u), peer)


def composite(scale):
    """Table 2.2's 500 simultaneous fits, against a loop on one thread."""
    design, count = load_config(catalogue.locate("table-2-2")), max(int(500 * scale), 2)
    panels = jax.jit(jax.vmap(design.simulator()))(jax.random.split(jax.random.key(0), count))
    peer = count * timed(partial(peer_fit, np.asarray(panels.y[0]), np.asarray(panels.x[0]), 1))[0]
    for errors in (False, True):
        fit = partial(cx.fit_composite, blank(design.model()), standard_errors=errors)
        show(
            "with standard errors" if errors else "fits",
            partial(jax.jit(jax.vmap(fit)), panels),
            peer,
        )


def selection(scale):
    """50 variables and 10,000 rows, against all cores, scaled from the 28 edges of 8 variables."""
    dimension, rows = max(int(50 * scale**0.5), 8), max(int(10_000 * scale**0.5), 200)
    u = peer_vine(dimension).sample(rows, seeds=[7], num_threads=CORES)
    controls = pv.FitControlsVinecop(family_set=pv.families.parametric, num_threads=1)
    share = 28 / (dimension * (dimension - 1) / 2) * CORES * 0.2
    peer = timed(partial(pv.Vinecop.from_data, u[: rows // 5, :8], controls=controls))[0] / share
    show(f"{CORES} threads taken as {CORES} times one", partial(cx.select_vine, u), peer)


def _run(name, replicates, settings):
    design = load_config(catalogue.locate(name), [f"replicates={replicates}", *settings])
    with tempfile.TemporaryDirectory() as out:
        launch(design.model_copy(update={"chunk_size": None}), name, Path(out), lambda *_: None)
        (run,) = json.loads(Path(out, "run.json").read_bytes())["runs"]
    lanes = CORES if jax.default_backend() == "cpu" else 1
    each = run["computing"] / lanes / replicates
    print(f"  {name}: {run['seconds']:.0f} s in all, {each:.3g} s a replicate", flush=True)


def table(scale):
    """The whole of Table 2.2, from a cold start."""
    _run("table-2-2", max(int(500 * scale), 2), [])


def studies(scale):
    """One scenario of each of Chapters 3 to 6."""
    for name, (replicates, settings) in STUDIES.items():
        _run(name, max(int(replicates * scale), 2), settings)


SECONDS = {densities: 40, composite: 80, selection: 90, table: 110, studies: 150}

if __name__ == "__main__":
    parts = {part.__name__: part for part in SECONDS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=" ".join(parts))
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    for name in given.parts:
        if given.here:
            cx.enable_x64()
            print(f"{name}, on {jax.devices()[0].device_kind}: {parts[name].__doc__}", flush=True)
            parts[name](given.scale)
            continue
        command, limit = [sys.executable, __file__, name, "--here"], SECONDS[parts[name]]
        settings = os.environ | {"JAX_ENABLE_COMPILATION_CACHE": "false"}
        try:
            subprocess.run(
                [*command, f"--scale={given.scale}"], env=settings, timeout=limit, check=False
            )
        except subprocess.TimeoutExpired:
            print(f"  Stopped at the limit of {limit} s.")
