"""Counts the bare physics, rendering and matrix products of each Python process that has this folder on its path.

The totals are kept in a file for each process under $PROBE_DIR, so that they outlive any way of exiting.
"""

import mmap
import os
import sys
import time
from collections.abc import Callable
from functools import cache
from importlib.machinery import PathFinder
from math import prod
from pathlib import Path
from typing import Any

PHYSICS_S, RENDERING_CORE_S, FLOPS = range(3)


@cache
def _totals(process: int) -> Any:
    (path := Path(os.environ["PROBE_DIR"], str(process))).write_bytes(bytes(3 * 8))
    with path.open("r+b") as file:
        return memoryview(mmap.mmap(file.fileno(), 0)).cast("d")


def _time(owner: Any, name: str, slot: int, clock: Callable[[], float]) -> None:
    bare = getattr(owner, name)

    def timed(*args: Any, **more: Any) -> Any:
        began = clock()
        result = bare(*args, **more)
        spent = clock() - began
        _totals(os.getpid())[slot] += spent
        return result

    setattr(owner, name, timed)


def _count_products(torch: Any) -> None:
    def count(layer: Any, inputs: Any, output: Any) -> None:
        if torch.compiler.is_compiling():
            return
        if isinstance(layer, torch.nn.Linear | torch.nn.Conv2d):
            products = output.numel() * prod(layer.weight.shape[1:])
        elif isinstance(layer, torch.nn.MultiheadAttention):
            products = 2 * (inputs[0].numel() + inputs[1].numel()) * layer.embed_dim
        else:
            return
        _totals(os.getpid())[FLOPS] += 2 * products * (3 if torch.is_grad_enabled() else 1)

    torch.nn.modules.module.register_module_forward_hook(count)


_PROBES: dict[str, Callable[[Any], None]] = {
    "mjbatch": lambda module: _time(module.Batch, "step", PHYSICS_S, time.perf_counter),
    "mujoco_warp": lambda module: _time(module, "render", RENDERING_CORE_S, time.thread_time),
    "torch": _count_products,
}


class _AfterImport:
    """A command that never loads a library must not be timed with it."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name not in _PROBES or not (spec := PathFinder.find_spec(name, path)):
            return None
        loader: Any = spec.loader
        load = loader.exec_module
        loader.exec_module = lambda module: load(module) or _PROBES[name](module)
        return spec


sys.meta_path.insert(0, _AfterImport())
