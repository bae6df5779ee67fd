"""Inverse kinematics for a batch of arms, by damped least squares."""

import mujoco
import numpy as np
from mjbatch import Batch

from lerobot_bottle.sim.model import kinematic_model

_DAMPING = 0.01
_MAX_STEP_RAD = 0.4


class InverseKinematics:
    """Moves a point on a site to a position, and one of the site's axes to a direction.

    Args:
        spec: The robot alone, with hinge joints only.
        axis: The site's axis to align: 0, 1 or 2.
        metres_per_rad: The position error that weighs as much as a radian of misalignment.
    """

    def __init__(self, spec: mujoco.MjSpec, worlds: int, site: str, axis: int, metres_per_rad: float = 0.05) -> None:
        model = kinematic_model(spec)
        self._batch = Batch(model, worlds, num_threads=1)
        self._qpos, self._site = self._batch.bind("qpos"), self._batch.site(site)
        self._body = np.full(worlds, model.site(site).bodyid[0], dtype=np.int32)
        self.low_rad, self.high_rad = model.jnt_range.T.copy()
        self._axis, self._weight = axis, metres_per_rad
        self._linear, self._angular = np.zeros((2, worlds, 3, model.nv))

    def solve(
        self,
        worlds: np.ndarray,
        guess_rad: np.ndarray,
        point_in_site: np.ndarray,
        position: np.ndarray,
        direction: np.ndarray,
        iterations: int,
    ) -> np.ndarray:
        """Joint angles within their limits, as near to the target as `iterations` steps get.

        Every array has a row per world of the batch; only the rows in `worlds` are solved.
        """
        self._qpos[:] = guess_rad
        for _ in range(iterations):
            self._batch.forward(worlds)
            rotation = self._site.xmat.reshape(-1, 3, 3)
            point = self._site.xpos + np.matvec(rotation, point_in_site)
            self._batch.jac(self._linear, self._angular, point, self._body, worlds)
            axis = rotation[worlds, :, self._axis]
            turn = np.cross(self._angular[worlds], axis[:, :, None], axis=1)
            jacobian = np.concatenate([self._linear[worlds], self._weight * turn], axis=1)
            error = np.concatenate([(position - point)[worlds], self._weight * (direction[worlds] - axis)], axis=1)
            joint_rad = self._qpos[worlds]
            # A joint that presses against its limit is left out, so that the others make up for it.
            pull = np.vecmat(error, jacobian)
            free = ~((joint_rad <= self.low_rad) & (pull < 0) | (joint_rad >= self.high_rad) & (pull > 0))
            jacobian *= free[:, None]
            normal = jacobian.mT @ jacobian + _DAMPING**2 * np.eye(len(self.low_rad))
            step = np.linalg.solve(normal, (pull * free)[:, :, None])[:, :, 0]
            step /= np.maximum(1, np.abs(step).max(axis=1, keepdims=True) / _MAX_STEP_RAD)
            self._qpos[worlds] = np.clip(joint_rad + step, self.low_rad, self.high_rad)
        return self._qpos.copy()
