"""A batch whose steps run in MuJoCo Warp: on CUDA where there is a device, and otherwise on one core."""

import copy
from typing import Any

import mujoco
import mujoco_warp as mjw
import numpy as np
import warp as wp
from mjbatch import Batch

from lerobot_bottle.errors import UserError

wp.config.log_level = wp.LOG_WARNING

_STATE = ("qpos", "qvel", "act", "qacc_warmstart", "history")
_INPUTS = ("time", "ctrl", "qfrc_applied", "xfrc_applied", "mocap_pos", "mocap_quat")
_CONSTANTS = ("body_subtreemass", "body_invweight0", "dof_invweight0", "actuator_acc0")
_UNCONVERGED = mjw.OverflowType.ITERATIONS | mjw.OverflowType.LS_ITERATIONS
_CONTACTS_PER_BODY, _ROWS_PER_CONTACT = 4, 4


class WarpBatch(Batch):
    """The host's arrays stay the truth, so tasks, resets and ray queries are the same code for both back ends.

    A step sends the state to the device, and brings back the state and whatever else is bound.
    """

    def __init__(self, model: mujoco.MjModel, worlds: int, threads: int) -> None:
        super().__init__(model, worlds, threads)
        self._device = wp.get_device()
        self._results: dict[str, np.ndarray] = {}
        self._own_fields = dict.fromkeys(_CONSTANTS)
        self._stale, self._graph = True, None
        self._sent = {name: Batch.bind(self, name) for name in (*_STATE, *_INPUTS)}
        # Warp places the geoms of fixed bodies only once, and a world may have its own places for them.
        self._placed = {name: Batch.bind(self, name) for name in ("geom_xpos", "geom_xmat")}

    def bind(self, name: str, dtype: Any = None) -> np.ndarray:
        values = super().bind(name, dtype)
        if name not in _INPUTS:
            self._results[name] = values
        return values

    def expand(self, name: str, dtype: Any = None) -> np.ndarray:
        if name not in self._own_fields:
            self._own_fields[name], self._graph = None, None
        self._stale = True
        return super().expand(name, dtype)

    def reset(self, ids: Any = None, keyframe: int = -1) -> None:
        # To the host, the state that came back is a pending write, which the first reset keeps.
        for _ in range(2):
            super().reset(ids, keyframe)

    def step(self, ids: Any = None, nstep: int = 1, history: Any = None) -> None:
        worlds = np.arange(self.num_sims)[slice(None) if ids is None else ids]
        if self._graph is None:
            self._build()
        if self._stale:
            _send(self._model, {name: Batch.expand(self, name) for name in self._own_fields})
            _send(self._data, self._placed)
            self._stale = False
        _send(self._data, self._sent)
        self._data.overflow.zero_()
        for _ in range(nstep):
            wp.capture_launch(self._graph)
        for name, values in (self._results | {name: self._sent[name] for name in _STATE}).items():
            values[worlds] = getattr(self._data, name).numpy().reshape(values.shape)[worlds]
        self._sent["time"][worlds] += nstep * self.model.opt.timestep  # Single precision would drift.
        finite = np.isfinite(self._sent["qpos"][worlds]).all(axis=1)
        if not finite.all():
            self.reset(worlds[~finite])  # As MuJoCo does.
        if overflow := np.bitwise_or.reduce(self._data.overflow.numpy()[worlds[finite]]) & ~_UNCONVERGED:
            raise UserError(
                f"MuJoCo Warp ran out of room ({mjw.OverflowType(overflow)!r}), so its physics would be wrong. "
                "Use --env.backend=mujoco for this scene."
            )

    def _build(self) -> None:
        model = copy.copy(self.model)
        model.opt.disableflags &= ~int(mujoco.mjtDisableBit.mjDSBL_MIDPHASE)  # Warp has none to switch off.
        contacts = max(64, _CONTACTS_PER_BODY * model.nbody)
        with wp.ScopedDevice(self._device):
            self._model = mjw.put_model(model, dict.fromkeys(self._own_fields, self.num_sims))
            self._model.opt.warn_overflow = False
            self._data = mjw.make_data(model, self.num_sims, nconmax=contacts, njmax=_ROWS_PER_CONTACT * contacts)
            with wp.ScopedCapture() as capture:
                mjw.step(self._model, self._data)
        self._graph, self._stale = capture.graph, True


def _send(target: Any, arrays: dict[str, np.ndarray]) -> None:
    for name, values in arrays.items():
        if (array := getattr(target, name)).size:
            array.assign(
                np.ascontiguousarray(values, np.float32).reshape(*array.shape, *getattr(array.dtype, "_shape_", ()))
            )
