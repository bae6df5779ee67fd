"""Recorded joints held against our model of the arm."""

from typing import Any

import numpy as np

from lerobot_bottle.data.source import Recording
from lerobot_bottle.robots.robot import Robot
from lerobot_bottle.sim.kinematics import Kinematics
from lerobot_bottle.sim.servo_fit import fit_servo
from lerobot_bottle.tasks.bottle_lift import BottleLiftOptions

# Real arms flex, and their ranges are up to 10 degrees wider at each end than the model's.
_USUAL_DEPTH_MM, _USUAL_EXCESS = 30, 20
_MAX_POSES = 20_000


def replay_on_model(robot: Robot, recordings: list[Recording]) -> dict[str, Any]:
    """How far the arm goes below the table and past its limits, and which joint's other sign would keep it up."""
    states = np.concatenate([recording.agent_pos for recording in recordings]).astype(float)
    low, high = robot.limits
    excess = np.maximum(np.maximum(low - states, states - high).max(axis=0), 0)
    kinematics, poses = Kinematics(robot), states[:: -(-len(states) // _MAX_POSES)]

    def depth_mm(poses: np.ndarray) -> float:
        return round(max(0.0, -1000 * min(map(kinematics.clearance_m, poses))), 1)

    depth = depth_mm(poses)
    flipped: Any = 1 - 2 * np.eye(len(robot.joints))[:-1] if depth > _USUAL_DEPTH_MM else []
    return {
        "below_table_mm": depth,
        "past_limit": dict(zip(robot.joints, excess.round(1).tolist(), strict=True)),
        "suspect": bool(depth > _USUAL_DEPTH_MM or excess.max() > _USUAL_EXCESS),
        "flips_that_help": [robot.joints[i] for i, s in enumerate(flipped) if depth_mm(poses * s) <= _USUAL_DEPTH_MM],
    }


def fit_response(env: BottleLiftOptions, recordings: list[Recording]) -> dict[str, float] | None:
    info, logs = env.info, ((recording.agent_pos, recording.action) for recording in recordings)
    return fit_servo(info.robot, info.robot.servos[env.servo], info.fps, info.substeps, logs)
