"""The scripted expert of `bottle_lift`.

Each command is the measured pose plus a lead towards a goal that follows from the present scene, not from a clock.
So a shove or a miss needs no special handling, and a policy that sees single frames can imitate it.
"""

import numpy as np

from lerobot_bottle.robots.so101 import SO101
from lerobot_bottle.sim.ik import InverseKinematics
from lerobot_bottle.sim.model import robot_spec
from lerobot_bottle.sim.noise import uniform
from lerobot_bottle.tasks.bottle_lift.task import BottleLift
from lerobot_bottle.tasks.scripting import ramp

APPROACH, CLOSE, LIFT = range(3)

# Drawn for each episode.
_STYLE = {
    "lead_rad": (0.13, 0.17),  # Sets the speed.
    "arc_m": (0.008, 0.028),  # How far above the grasp the approach begins.
    "grasp_height_m": (0.058, 0.066),
    "depth_m": (0.018, 0.026),  # From the tool point back to the bottle's axis.
    "pitch_rad": (0.04, 0.09),
    "opening_rad": (0.95, 1.1),
    "lift_m": (0.235, 0.245),
}
# A taller bottle is gripped higher, so that the camera's mount clears its shoulder, and a wider one with wider jaws.
_USUAL_HEIGHT_M, _USUAL_RADIUS_M = 0.1625, 0.027
_PER_M_TALLER = {"grasp_height_m": 1.3, "lift_m": 1.3}
_PER_M_WIDER = {"opening_rad": 40.0}
_PAN_AXIS = np.array([0.0388, 0.0])
_JAW_FACE_M = -0.0037  # The fixed jaw's gripping face, beside the tool point.
_CLEARANCE_M = (0.018, 0.009, 0.002)  # From that face to the bottle: on the way in, on arrival and when closing.
# Aiming only this far ahead brings the jaws down early. One sweep of the joints would arc over the bottle's cap.
_STRIDE_M, _NEAREST_M = 0.035, 0.17
_CARRY_REACH_M = 0.27
_MAX_ELBOW_RAD = 1.36  # Folded further, the forearm can meet the shoulder.
_ROLL = np.array(SO101.joints) == "wrist_roll"
_GAIN = 0.6
_SMOOTHING = 0.5
_EMPTY_RAD = 0.05


def _polar(position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Reach and bearing about the pan axis."""
    x, y = (position[:, :2] - _PAN_AXIS).T
    return np.hypot(x, y), np.arctan2(y, x)


class BottleLiftExpert:
    """Lines up outside the bottle, slides in, closes, and lifts once both jaws press on it."""

    def __init__(self, task: BottleLift) -> None:
        self._task = task
        self._ik = InverseKinematics(robot_spec(SO101, task.servo), task.worlds, "tool", axis=1)
        self._ik.high_rad[SO101.joints.index("elbow_flex")] = _MAX_ELBOW_RAD
        self._gravity_nm = task.batch.bind("qfrc_bias")[:, task.arm.dofs]
        self._style = {name: np.full(task.worlds, low) for name, (low, _) in _STYLE.items()}
        self.phase, self._held_steps, self._loose_steps = np.zeros((3, task.worlds), dtype=int)
        self._goal_rad, self._lead_rad = np.zeros((2, *task.arm.joint_rad.shape))

    def reset(self, worlds: np.ndarray | slice = slice(None)) -> None:
        task = self._task
        taller = np.maximum(task.bottle.height[worlds] - _USUAL_HEIGHT_M, 0)
        wider = np.maximum(task.bottle.radius[worlds] - _USUAL_RADIUS_M, 0)
        for name, (low, high) in _STYLE.items():
            usual = low + (high - low) * uniform(task.seeds[worlds], f"expert_{name}")[:, 0]
            self._style[name][worlds] = usual + taller * _PER_M_TALLER.get(name, 0) + wider * _PER_M_WIDER.get(name, 0)
        self.phase[worlds], self._goal_rad[worlds] = APPROACH, task.arm.joint_rad[worlds]
        self._held_steps[worlds] = self._loose_steps[worlds] = self._lead_rad[worlds] = 0

    def act(self) -> np.ndarray:
        task, style = self._task, self._style
        joint_rad = task.arm.joint_rad
        # The slot is where the bottle's axis belongs between the jaws.
        far, near, closing = _CLEARANCE_M
        past_tip = ramp(_polar(task.tool_position)[0] - _polar(task.bottle.position)[0], -0.005, 0.015)
        clearance = np.where(self.phase == APPROACH, far + past_tip * (near - far), closing)
        beside = _JAW_FACE_M + task.bottle.radius + clearance
        slot_in_tool = np.column_stack([-style["depth_m"], np.zeros(task.worlds), beside])
        slot = task.tool_position + np.matvec(task.tool_rotation, slot_in_tool)
        reach, bearing, height, pitch = self._goal(slot)

        # Pitch and roll go by the arm's own readings, since no policy can see a degree of miscalibration in them.
        pitch = pitch - task.arm.offset_rad[:, 1:4].sum(axis=1)
        outward = np.column_stack([np.cos(bearing), np.sin(bearing)])
        position = np.column_stack([_PAN_AXIS + reach[:, None] * outward, height])
        heading = np.column_stack([np.cos(self._goal_rad[:, 0]), -np.sin(self._goal_rad[:, 0])])
        up = np.column_stack([np.sin(pitch)[:, None] * heading, np.cos(pitch)])
        self._goal_rad = self._ik.solve(np.flatnonzero(task.running), self._goal_rad, slot_in_tool, position, up, 2)

        lead = _GAIN * (self._goal_rad - joint_rad - task.arm.offset_rad * _ROLL)
        # The pan has a speed limit of its own, so that the arm lines up early and corrects all the way in.
        lead[:, 0] = np.clip(lead[:, 0], -1.3 * style["lead_rad"], 1.3 * style["lead_rad"])
        lead[:, 1:] /= np.maximum(1, np.abs(lead[:, 1:-1]).max(axis=1) / style["lead_rad"])[:, None]
        opening = np.clip(_GAIN * (style["opening_rad"] - joint_rad[:, -1]), -0.25, 0.25)
        lead[:, -1] = np.where(self.phase == APPROACH, opening, -0.25)
        self._lead_rad += _SMOOTHING * (lead - self._lead_rad)
        target = task.arm.as_read(joint_rad + self._lead_rad + self._gravity_nm / np.maximum(task.arm.kp, 1e-6))
        return np.clip(target, *task.arm.robot.limits).astype(np.float32)

    def _goal(self, slot: np.ndarray) -> tuple[np.ndarray, ...]:
        """The reach, bearing and height that the slot should go to, and the gripper's pitch."""
        task, style = self._task, self._style
        slot_reach, slot_bearing = _polar(slot)
        reach, bearing = _polar(task.bottle.position)
        ahead, aside = reach - slot_reach, np.abs(bearing - slot_bearing) * reach
        above = slot[:, 2] - style["grasp_height_m"]
        self._advance(ahead, aside, above)

        outside = style["depth_m"] + task.bottle.radius + 0.008  # From this far back, the jaws pass the bottle.
        too_narrow = ramp(style["opening_rad"] - task.arm.joint_rad[:, -1], 0.25, 0.5)
        unready = np.maximum(ramp(aside, 0.010, 0.03), too_narrow) * (self.phase == APPROACH)
        # With the bottle outside the jaws but level with them, back away before turning.
        blocked = ramp(aside, 0.025, 0.04) * (1 - ramp(ahead, outside - 0.015, outside)) * (1 - ramp(aside, 0.08, 0.12))
        # The approach slopes down to the bottle, steeply pitched at first: the wrist cannot be level so near the base.
        early = ramp(np.maximum(ahead - 0.025, unready * outside), 0, 0.08)
        approach = (
            np.minimum(reach - unready * (outside + 0.015), np.maximum(slot_reach + _STRIDE_M, _NEAREST_M)),
            bearing + blocked * (slot_bearing - bearing),
            style["grasp_height_m"] + early * style["arc_m"],
            style["pitch_rad"] + early * 0.25,
        )
        carry = (
            slot_reach + np.clip(_CARRY_REACH_M - slot_reach, -0.015, 0.015),
            slot_bearing,
            np.minimum(slot[:, 2] + 0.08, style["lift_m"]),
            np.full(task.worlds, 0.03),
        )
        return tuple(np.where(self.phase == LIFT, carry, approach))

    def _advance(self, ahead: np.ndarray, aside: np.ndarray, above: np.ndarray) -> None:
        held, phase = self._task.held(), self.phase.copy()
        self._held_steps = (self._held_steps + 1) * held
        self._loose_steps = (self._loose_steps + 1) * ~held
        in_place = (ahead < 0.009) & (aside < 0.010) & (np.abs(above) < 0.015)
        missed = (self._task.arm.joint_rad[:, -1] < _EMPTY_RAD) | ~held & ((ahead > 0.022) | (aside > 0.03))
        self.phase[(phase == APPROACH) & in_place] = CLOSE
        self.phase[(phase == CLOSE) & (self._held_steps >= 2)] = LIFT
        self.phase[(phase == CLOSE) & missed | (phase == LIFT) & (self._loose_steps > 5)] = APPROACH
