"""Where an arm's parts are for given joint readings, with no physics."""

import mujoco
import numpy as np

from lerobot_bottle.robots.robot import Robot
from lerobot_bottle.sim.model import DRAWN_GROUP, robot_spec


class Kinematics:
    """Readings are in the robot's units, shaped (joints,). The table's top is at height zero."""

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._model = model = robot_spec(robot, next(iter(robot.servos.values()))).compile()
        self._data = mujoco.MjData(model)
        can_sink = model.geom_bodyid >= model.joint(robot.joints[1]).bodyid[0]
        self._boxes = np.flatnonzero(can_sink & (model.geom_group != DRAWN_GROUP))
        self._half_sizes = model.geom_size[self._boxes]

    def _pose(self, reading: np.ndarray) -> mujoco.MjData:
        self._data.qpos[:] = self._robot.to_rad(reading)
        mujoco.mj_kinematics(self._model, self._data)
        return self._data

    def clearance_m(self, reading: np.ndarray) -> float:
        """The height of the lowest point of the moving links."""
        data = self._pose(reading)
        depth = np.vecdot(np.abs(data.geom_xmat[self._boxes, 6:]), self._half_sizes)
        return float((data.geom_xpos[self._boxes, 2] - depth).min())

    def site(self, reading: np.ndarray, name: str) -> np.ndarray:
        return self._pose(reading).site(name).xpos.copy()

    def body_to_world(self, reading: np.ndarray, name: str) -> np.ndarray:
        """A 4 by 4 transform."""
        body, transform = self._pose(reading).body(name), np.eye(4)
        transform[:3, :3], transform[:3, 3] = body.xmat.reshape(3, 3), body.xpos
        return transform
