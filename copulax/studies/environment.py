"""JAX's settings in a process that belongs to a run, and the record of what it ran on."""

import gc
import importlib.metadata
import os
import platform

from copulax import __version__
from copulax.io.writing import cache_folder


def set_up_jax(precision: str, host_only: bool = False) -> None:
    """Set the precision, and keep compiled code on disk. `host_only` leaves GPUs to workers."""
    # Importing and tracing make millions of objects that last. Looking for cycles is a waste.
    gc.set_threshold(50_000)
    import jax

    if host_only:
        jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_x64", precision == "float64")
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder()))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def versions() -> dict[str, str]:
    """Of everything that a result depends on."""
    names = ("jax", "jaxlib", "numpy", "numpyro", "pandas")
    others = {name: importlib.metadata.version(name) for name in names}
    return {"copulax": __version__, "python": platform.python_version()} | others
