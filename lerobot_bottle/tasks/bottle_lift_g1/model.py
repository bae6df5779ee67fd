"""The G1 as a MuJoCo model."""

import mujoco
import numpy as np

from lerobot_bottle.robots.g1 import ARM, LIMITS_RAD, LINKAGE, SERVOS
from lerobot_bottle.robots.robot import Robot
from lerobot_bottle.sim.model import robot_spec


def g1_spec(robot: Robot) -> mujoco.MjSpec:
    """A joint that `robot` does not drive follows its motor through the linkage."""
    spec = robot_spec(robot, [SERVOS[joint] for joint in robot.joints])
    for body in spec.body("base").find_all("body"):
        body.gravcomp = 1
    for name in ARM:  # The motors carry that weight, within their torque.
        joint, torque_nm = spec.joint(name), SERVOS[name].stall_torque_nm
        joint.actgravcomp, joint.actfrcrange = True, [-torque_nm, torque_nm]
    for follower, (motor, ratio) in LINKAGE.items():
        if follower not in robot.joints:
            spec.joint(follower).range = np.degrees(LIMITS_RAD[follower])
            link = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1=follower, name2=motor)
            link.data[:5], link.solref, link.solimp = [0, ratio, 0, 0, 0], [0.001, 1], [0.99, 0.999, 0.001, 0.5, 2]
    return spec


def arm_spec(robot: Robot) -> mujoco.MjSpec:
    """Without the fingers, for inverse kinematics."""
    spec = robot_spec(robot.only(ARM), [SERVOS[joint] for joint in ARM])
    for digit in list(spec.body("hand").bodies):
        spec.delete(digit)
    return spec
