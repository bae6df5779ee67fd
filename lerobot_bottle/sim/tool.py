"""Arms that are moved by their tool: a robot as a `Chain`, and a batch of them under the Cartesian controller."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from mjbatch import Batch

from lerobot_bottle.cartesian import Chain, Controller
from lerobot_bottle.robots.robot import Robot
from lerobot_bottle.sim.arm import Arm


@cache
def _links(mjcf: Path, joints: tuple[str, ...]) -> np.ndarray:
    model = mujoco.MjModel.from_xml_path(str(mjcf))
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    parts = [data.body("base"), *(data.body(model.joint(joint).bodyid[0]) for joint in joints), data.site("tool")]
    frames = np.array([np.vstack([np.c_[part.xmat.reshape(3, 3), part.xpos], [0, 0, 0, 1]]) for part in parts])
    return (np.linalg.inv(frames[:-1]) @ frames[1:]).round(9)


def chain_of(robot: Robot) -> Chain:
    """From the body `base` to the site `tool`, for a robot whose last joint is its gripper."""
    return Chain(_links(robot.mjcf, robot.joints[:-1]), robot.low_rad[:-1], robot.high_rad[:-1])


def controller_settings(robot: Robot, described: Mapping[str, Any]) -> dict[str, Any]:
    """All that a `Controller` needs, from the `controller` of an env's description."""
    return {**described, **{name: values.tolist() for name, values in vars(chain_of(robot)).items()}}


def aimed(yaw_rad: np.ndarray, pitch_rad: np.ndarray) -> np.ndarray:
    """The rotation of a tool with level jaws, which points to the bearing `yaw_rad` and so far below the horizon."""
    forward = np.stack([np.cos(pitch_rad) * np.cos(yaw_rad), np.cos(pitch_rad) * np.sin(yaw_rad), -np.sin(pitch_rad)])
    right = np.stack([np.sin(yaw_rad), -np.cos(yaw_rad), 0 * yaw_rad])
    return np.stack([right, np.cross(forward, right, axis=0), forward]).T


class ToolDrive:
    """The controller goes by the arm's readings, as a real one does."""

    def __init__(self, batch: Batch, arm: Arm, described: Mapping[str, Any], substeps: int) -> None:
        self._batch, self._arm, self._substeps = batch, arm, substeps
        self.controller = Controller(controller_settings(arm.robot, described), batch.num_sims)
        self._cycle = described["control_hz"] // np.gcd(described["control_hz"], described["servo_hz"])

    def _reading(self) -> np.ndarray:
        return self._arm.as_read(self._arm.joint_rad).astype(float)

    def state(self) -> np.ndarray:
        """The joints, the gripper, the tool's position, and its x and y axes."""
        reading = self._reading()
        position, rotation = self.controller.chain.pose(reading[:, :-1])
        return np.hstack([reading, position, rotation[:, :, 0], rotation[:, :, 1]], dtype=np.float32)

    def solve(self, position: np.ndarray, rotation: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `Chain.solve`, from the arm's posture at rest."""
        rest_rad = np.tile(self.controller.settings["rest_rad"], (len(position), 1))
        return self.controller.chain.solve(rest_rad, position, rotation, 12)

    def reset(self, worlds: np.ndarray) -> None:
        self.controller.reset(worlds, self._reading()[worlds, :-1])

    def step(self, worlds: np.ndarray, action: np.ndarray, control_step: np.ndarray) -> None:
        """One control step of physics. `action` and `control_step` have a row for each of `worlds`."""
        joint_rad, phases = self._reading()[worlds, :-1], control_step % self._cycle
        for phase in np.unique(phases):  # Where the ticks fall depends on how far an episode has come.
            rows = phases == phase
            group = worlds[rows]
            targets = self.controller.targets(group, joint_rad[rows], action[rows].astype(float), phase)
            edges = np.rint(self._substeps * np.append(self.controller.ticks(phase), 1)).astype(int)
            if edges[0]:
                self._batch.step(group, nstep=edges[0])
            for target, steps in zip(targets, np.diff(edges), strict=True):
                self._arm.command(group, target, control_step[rows])
                self._batch.step(group, nstep=steps)
