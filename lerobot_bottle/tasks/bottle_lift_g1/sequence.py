"""The script of the pick: approach, outer hold, ingress, and the phases of the grasp.

It reads only what the full task observes, and its clocks count control steps.
"""

from collections.abc import Callable

import numpy as np

from lerobot_bottle.robots.g1 import ARM, FINGERS, LINKAGE
from lerobot_bottle.robots.robot import Robot
from lerobot_bottle.sim.ik import InverseKinematics
from lerobot_bottle.tasks.bottle_lift_g1.model import arm_spec
from lerobot_bottle.tasks.bottle_lift_g1.views import (
    BOTTLE_XY_M,
    GRASP_HEIGHT_M,
    PHASES,
    Scene,
    approach_view,
    grasp_view,
)

type Stage = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""A learned stage: its action for its own state and environment state."""

HOME_RAD = (0.6, -0.3, -0.55, -0.55, 0, 0, 0)
GATE_M, REST_M_S, REST_STEPS = 0.015, 0.02, 6
"""The outer gate: so near the waypoint and so slow, for so many control steps."""

INGRESS_STEPS, INGRESS_ROLL_RAD = 60, -0.25
STEPS = {"outer_hold": 12, "ingress": INGRESS_STEPS} | dict(zip(PHASES, (50, 100, 30, 90, 120), strict=True))
BEGINS = dict(zip(STEPS, np.cumsum([0, *STEPS.values()]).tolist(), strict=False))
"""The clock's value in each phase's first step. It starts at the gate."""

_ARM_MOVES = ("ingress", "side_open", "lift")  # The second levels the hand, which the ingress has rolled.
_SHORT_M = (-0.024, -0.003, 0)  # Until it is level, the palm leans towards the bottle.
_LIFT_M = (-0.02, 0, 0.18)
_APPROACH_LEAD_RAD = 0.1
# Joints that each pose fixes, so that the others have exactly one solution.
_LEVEL = {"shoulder_roll": -0.14, "wrist_yaw": 0.0}
_OUTER = _LEVEL | {"wrist_roll": 0.0, "wrist_pitch": 0.0}
_INNER = _OUTER | {"wrist_roll": INGRESS_ROLL_RAD}
_FIXED = {"outer": _OUTER, "inner": _INNER, "level": _LEVEL}
# The motors' targets at the end of each phase.
_HAND = {
    "open": {"thumb_yaw": 0.9, "thumb_pitch": 0.0, **dict.fromkeys(FINGERS, 0.0)},
    "side_open": {"thumb_yaw": 1.3, "thumb_pitch": 0.0, **dict.fromkeys(FINGERS, 0.15)},
    "contact": {"thumb_yaw": 1.3, "thumb_pitch": 0.12, "index": 0.78, "middle": 0.78, "ring": 0.75, "pinky": 0.75},
    # Only the upper fingers have the thumb behind them. The lower ones would tip the bottle.
    "squeeze": {"thumb_yaw": 1.3, "thumb_pitch": 0.44, "index": 1.0, "middle": 0.9, "ring": 0.76, "pinky": 0.76},
}


def hand_pose(joints: tuple[str, ...], phase: str) -> np.ndarray:
    """The script moves an independent hand's joints as the linkage would."""
    linked = (LINKAGE.get(joint, (joint, 1)) for joint in joints[len(ARM) :])
    return np.array([ratio * _HAND[phase][motor] for motor, ratio in linked])


class Gate:
    def __init__(self, worlds: int, waypoint_m: float) -> None:
        self.waypoint_m, self.rested_steps = waypoint_m, np.zeros(worlds, dtype=int)

    def passed(self, scene: Scene) -> np.ndarray:
        """Call it once in each control step."""
        near = np.linalg.norm(scene.to_waypoint(self.waypoint_m), axis=1) <= GATE_M
        self.rested_steps = (self.rested_steps + 1) * (
            near & (np.linalg.norm(scene["grip_velocity"], axis=1) < REST_M_S)
        )
        return self.rested_steps >= REST_STEPS


def _solver(robot: Robot, worlds: int, fixed: dict[str, float]) -> InverseKinematics:
    """For the grip's position and, if the wrist is free, for holding it upright."""
    ik = InverseKinematics(arm_spec(robot), worlds, "grip", axis=2, metres_per_rad=0.1 * ("wrist_roll" not in fixed))
    for joint, angle_rad in fixed.items():
        ik.low_rad[ARM.index(joint)] = ik.high_rad[ARM.index(joint)] = angle_rad
    return ik


class Sequence:
    """Call `act` once in each control step.

    Args:
        follow_bottle: Plan the ingress to where the bottle is, and not to where it nominally stands.

    Attributes:
        clock: Control steps since the outer gate, or -1 while a world is still approaching.
    """

    def __init__(self, robot: Robot, worlds: int, waypoint_m: float, follow_bottle: bool = True) -> None:
        self._ik = {name: _solver(robot, worlds, fixed) for name, fixed in _FIXED.items()}
        self._gate, self._follow_bottle = Gate(worlds, waypoint_m), follow_bottle
        self._hand = {phase: hand_pose(robot.joints, phase) for phase in _HAND}
        self._limits_rad = np.array(robot.limits, dtype=np.float32)
        self.clock = np.full(worlds, -1)
        self._poses_rad = np.tile(HOME_RAD, (len(_ARM_MOVES) + 1, worlds, 1))  # Before and after each move.
        self._outer_rad = self._poses_rad[0]

    def reset(self, worlds: np.ndarray | slice = slice(None)) -> None:
        self.clock[worlds], self._gate.rested_steps[worlds], self._outer_rad[worlds] = -1, 0, HOME_RAD

    def act(self, scene: Scene, approach: Stage | None = None, residual: Stage | None = None) -> np.ndarray:
        """Targets for every joint. Without a learned stage, the approach is scripted and the residual is zero."""
        arrived = np.flatnonzero(self._gate.passed(scene) & (self.clock < 0))
        self.clock += self.clock >= 0
        if len(arrived):
            self._outer_rad[arrived, :4] = scene.joint_rad[arrived, :4]
            self.plan(arrived, scene.grasp_point[arrived])
        targets = self.targets()
        if (early := self.clock < 0).any():
            view = approach_view(scene, self._gate.waypoint_m)
            targets[early, :4] = (approach(*view) if approach else self.scripted_approach(scene))[early]
        if residual and (late := self.clock >= BEGINS[PHASES[0]]).any():
            targets[late, len(ARM) :] += residual(*self.grasp_view(scene))[late]
        return targets.clip(*self._limits_rad)

    def grasp_view(self, scene: Scene) -> tuple[np.ndarray, np.ndarray]:
        return grasp_view(scene, self.targets()[:, len(ARM) :], self.progress(*PHASES))

    def plan(self, worlds: np.ndarray, grasp_point: np.ndarray, clock: int = 0) -> None:
        """The arm's poses at the bottle, level there, and with it lifted. This starts these worlds' clocks."""
        point = np.tile([*BOTTLE_XY_M, GRASP_HEIGHT_M], (len(self.clock), 1))
        if self._follow_bottle:
            point[worlds] = grasp_point
        inner, level, lifted = self._poses_rad[1:]
        inner[worlds] = self._solve("inner", worlds, np.zeros_like(inner), point + _SHORT_M, 7)
        level[worlds] = self._solve("level", worlds, inner, point, 4)
        lifted[worlds] = self._solve("level", worlds, level, point + _LIFT_M, 6)
        self.clock[worlds] = clock

    def _solve(self, pose: str, worlds: np.ndarray, guess_rad: np.ndarray, point: np.ndarray, steps: int) -> np.ndarray:
        ik, up = self._ik[pose], np.broadcast_to([0, 0, 1], point.shape)
        return ik.solve(worlds, guess_rad.clip(ik.low_rad, ik.high_rad), 0 * point, point, up, steps)[worlds]

    def scripted_approach(self, scene: Scene) -> np.ndarray:
        """Targets for the shoulder and elbow, in place of a learned first stage."""
        worlds, joint_rad = np.flatnonzero(self.clock < 0), scene.joint_rad[:, :4]
        if len(worlds):
            waypoint = scene["grip_position"] + scene.to_waypoint(self._gate.waypoint_m)
            self._outer_rad[worlds] = self._solve("outer", worlds, self._outer_rad, waypoint, 2)
        lead = 0.7 * (self._outer_rad[:, :4] - joint_rad)
        return joint_rad + lead / np.maximum(1, np.abs(lead).max(axis=1, keepdims=True) / _APPROACH_LEAD_RAD)

    def progress(self, *phases: str) -> np.ndarray:
        """From 0 before each phase to 1 in its last step, shaped (worlds, phases)."""
        return np.column_stack([(self.clock + 1 - BEGINS[phase]) / STEPS[phase] for phase in phases]).clip(0, 1)

    def targets(self) -> np.ndarray:
        """The script's for every joint, from the outer hold on."""
        moved = self.progress(*_ARM_MOVES).T[:, :, None]
        arm = self._outer_rad + (moved * moved * (3 - 2 * moved) * np.diff(self._poses_rad, axis=0)).sum(axis=0)
        poses = np.array(list(self._hand.values()))
        hand = poses[0] + self.progress(*list(self._hand)[1:]) @ np.diff(poses, axis=0)
        return np.hstack([arm, hand]).astype(np.float32)
