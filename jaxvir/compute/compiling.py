"""Compiling for this machine: XLA's options, and keeping executables between runs."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from jaxvir.compute import devices
from jaxvir.storage.cache import Cache, cache_dir, fingerprint

_CPU_OPTIONS = {
    # Without convolutions, which the YNNPACK library runs at half the speed of XLA's own.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_REDUCE,LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
    "xla_disable_hlo_passes": "cse_barrier_expander",  # it would drop optimization barriers before loops are fused
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
}
# Inference in float32 compiles in a sixth less time with this, and runs as fast. It is untried with native bfloat16.
_QUICK_CPU_OPTIONS = _CPU_OPTIONS | {"xla_cpu_opt_preset": "CPU_OPT_PRESET_FAST_COMPILE"}
# By default a GPU sums with atomic additions, and picks kernels by timing them, so no two runs would end alike.
_ACCELERATOR_OPTIONS = {"xla_gpu_deterministic_ops": True}
_WORTH_KEEPING_SECONDS = 0.1


class _ExecutableCache(Cache):
    """Our checked cache, in the shape of JAX's `CacheInterface`."""

    @property
    def _path(self) -> Path:
        return self.folder


@cache
def keep_executables() -> None:
    """Turn JAX's persistent compilation cache on, unless the user has given it a folder of their own."""
    import jax
    from jax._src import compilation_cache

    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    # Named by processor, since the nodes of a cluster share a home folder but not an instruction set.
    folder = cache_dir("compiled", fingerprint(devices.cpu_features()))
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", _WORTH_KEEPING_SECONDS)
    jax.config.update("jax_persistent_cache_enable_xla_caches", "none")  # XLA would write those files unchecked
    # JAX's own store writes in place and never replaces an entry, so after one kill in mid-write it would warn and
    # recompile for ever. It has no public way to be handed another.
    compilation_cache._cache = _ExecutableCache(folder)  # type: ignore[assignment]


def _in_true_float32(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, with every product that names no precision kept from a GPU's TF32. A CPU has no such shortcut."""
    import jax

    return function if devices.on_cpu() else jax.default_matmul_precision("highest")(function)


def jit(function: Callable[..., Any], *, quickly: bool = False, **options: Any) -> Any:
    """`jax.jit`, fast on a CPU, and exact and repeatable on a GPU."""
    import jax

    keep_executables()
    cpu_options = _QUICK_CPU_OPTIONS if quickly else _CPU_OPTIONS
    compiler_options: dict[str, Any] = cpu_options if devices.on_cpu() else _ACCELERATOR_OPTIONS
    return jax.jit(_in_true_float32(function), compiler_options=compiler_options, **options)
