"""Why the thesis's efficiencies in Table 2.2 are a little higher than ours.

    python experiments/untied_blocks.py results/table-2-2

The full likelihood here has one parameter between blocks for each tree. This finds the inverse
Fisher information at the truth with one for each edge too, and so the standard errors of Method 1
and the efficiencies of Method 3 either way.
"""

import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

import copulax as cx
from copulax.longitudinal.blocks import copula_sources
from copulax.studies.config import load_config
from copulax.vines import engine

SAMPLES = 200


def information(design):
    """That of one data set, with a parameter for every edge of a subject's vine."""
    model, simulate = design.model(), design.simulator()
    vine, times = design.error_vine(model), np.nonzero(model.margins.used)[0]

    def outer_product(key):
        _, logits, (of_log_probs, of_logits) = model.margins.linearise(simulate(key))
        copula = engine.scores(vine, logits.T.reshape(design.subjects, -1).T)
        by_row = of_log_probs + of_logits * copula.by_logit.T.reshape(-1, design.times).T[times]
        by_subject = by_row.reshape(len(times), design.subjects, -1).sum(axis=-1)
        scores = jnp.concatenate([by_subject, copula.by_params[vine.slots]])
        return scores @ scores.T

    keys = jax.random.split(jax.random.key(0), SAMPLES)
    return np.asarray(jax.lax.map(outer_product, keys).mean(axis=0))


def variances(design):
    model, untied = design.model(), information(design)
    within, margins = model.vine.structure, np.arange(model.margin_count)
    _, source = copula_sources((design.times,) * design.blocks, within, len(model.between))
    own = np.where(source < within.size, source, within.size + np.arange(len(source)))
    for name, ties in {"by tree": source, "by edge": own}.items():
        labels = np.concatenate([margins, len(margins) + ties])
        tie = (labels[:, None] == np.unique(labels)).astype(float)
        yield name, np.diag(np.linalg.inv(tie.T @ untied @ tie))[: len(margins) + within.size]


if __name__ == "__main__":
    cx.enable_x64()
    folder = Path(sys.argv[1])
    ours = pd.read_csv(folder / "summary.csv", index_col=["method", "parameter"])
    printed = pd.read_csv(Path(__file__).parent / "printed/estimation.csv", index_col=[0, 1, 2])
    composite = ours.loc["simultaneous"]
    full = pd.DataFrame(dict(variances(load_config(folder / "config.json"))), composite.index)
    squared_se = composite.ase**2 + composite.replicates * composite.ase_mcse**2
    for method, metric, table in [
        ("full-simultaneous", "ase", full**0.5),
        ("simultaneous", "efficiency", full.div(squared_se, axis=0)),
    ]:
        table["simulated"] = ours.loc[method][metric]
        table["printed"] = printed.sort_index().loc["2.2", method, metric]
        print(f"{method}: {metric}\n{table.round(4).to_string()}\n")
