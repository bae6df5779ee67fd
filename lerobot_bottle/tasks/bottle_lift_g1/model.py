"""The G1 as a MuJoCo model."""

import mujoco
import numpy as np

from lerobot_bottle.robots.g1 import ARM, LIMITS_RAD
from lerobot_bottle.robots.robot import Robot
from lerobot_bottle.sim.model import robot_spec


def g1_spec(robot: Robot) -> mujoco.MjSpec:
    """A joint that `robot` does not drive follows its motor through the linkage."""
    spec = robot_spec(robot)
    for follower in robot.linkage.keys() - robot.joints:
        spec.joint(follower).range = np.degrees(LIMITS_RAD[follower])
    return spec


def arm_spec(robot: Robot) -> mujoco.MjSpec:
    """Without the fingers, for inverse kinematics."""
    spec = robot_spec(robot.only(ARM))
    for digit in list(spec.body("hand").bodies):
        spec.delete(digit)
    return spec
