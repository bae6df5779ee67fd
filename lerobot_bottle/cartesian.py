"""Turns steps of the tool into joint targets, with numpy alone. `export` copies this file beside such a policy.

Arrays have a row per robot. Poses are in the frame of the arm's base, in metres and radians.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

_DAMPING = 0.005
_METRES_PER_RAD = 0.2  # The error of position that weighs as much as a radian of rotation.
_LARGEST_UPDATE_RAD = 0.4
_POSTURE_GAIN = 0.1
_ITERATIONS = 2
_REACHED_M = 0.005
_EYE = np.eye(3)
_SKEW = np.cross(_EYE, _EYE[:, None]).reshape(3, 9)
_NEXT, _AFTER_NEXT = np.array([1, 2, 0]), np.array([2, 0, 1])


def to_matrix(rotation_vector: np.ndarray) -> np.ndarray:
    angle = np.linalg.norm(rotation_vector, axis=-1)[:, None, None]
    skew = (rotation_vector @ _SKEW).reshape(-1, 3, 3)
    return _EYE + np.sinc(angle / np.pi) * skew + np.sinc(angle / (2 * np.pi)) ** 2 / 2 * skew @ skew


def turn_between(rotation: np.ndarray, goal: np.ndarray) -> np.ndarray:
    """The rotation vector that, composed on the left, takes one to the other. For less than half a turn."""
    turn = goal @ rotation.mT
    sine = (turn - turn.mT)[:, _AFTER_NEXT, _NEXT] / 2
    angle = np.arctan2(np.linalg.norm(sine, axis=1), (np.trace(turn, axis1=1, axis2=2) - 1) / 2)
    return sine / np.maximum(np.sinc(angle / np.pi), 1e-9)[:, None]


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def bounded(vectors: np.ndarray, length: float | np.ndarray) -> np.ndarray:
    """Shortened to `length`, in the same direction."""
    return vectors / np.maximum(1, np.linalg.norm(vectors, axis=1) / length)[:, None]


class Chain:
    """An arm whose joints each turn about their z axis.

    Args:
        links: 4 by 4 transforms: from the base to the first joint, from each joint to the next, and to the tool.
    """

    def __init__(self, links: Any, low_rad: Any, high_rad: Any) -> None:
        self.links, self.low_rad, self.high_rad = map(np.array, (links, low_rad, high_rad))

    def _frames(self, joint_rad: np.ndarray) -> np.ndarray:
        """Each joint's and then the tool's, shaped (joints + 1, 4, 3, robots): three axes and the origin."""
        frames = np.empty((len(self.links), 4, 3, len(joint_rad)))
        frames[0] = self.links[0, :3].T[:, :, None]
        flat = frames.reshape(len(frames), 4, -1)
        cos, sin = np.cos(joint_rad.T), np.sin(joint_rad.T)[:, None, None] * [[[1.0]], [[-1.0]]]
        for joint, xy in enumerate(frames[:-1, :2]):
            np.add(cos[joint] * xy, sin[joint] * xy[::-1], out=xy)
            np.matmul(self.links[joint + 1].T, flat[joint], out=flat[joint + 1])
        return frames

    def pose(self, joint_rad: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The tool's position and rotation matrix."""
        tool = self._frames(joint_rad)[-1].T
        return tool[:, :, 3], tool[:, :, :3]

    def solve(
        self, joint_rad: np.ndarray, position: np.ndarray, rotation: np.ndarray, iterations: int, rest_rad: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Angles within their limits, by damped least squares from `joint_rad`, and how far off they leave the tool.

        An arm with a joint to spare uses it to lean towards `rest_rad`.
        """
        for left in range(iterations, -1, -1):
            frames = self._frames(joint_rad)
            tool, axes = frames[-1].T, frames[:-1, 2]
            error = np.hstack([position - tool[:, :, 3], _METRES_PER_RAD * turn_between(tool[:, :, :3], rotation)])
            if not left:
                break
            lever = frames[-1, 3] - frames[:-1, 3]
            # Their cross product, without the checks that `np.cross` spends most of its time on.
            sweep = axes[:, _NEXT] * lever[:, _AFTER_NEXT] - axes[:, _AFTER_NEXT] * lever[:, _NEXT]
            jacobian = np.ascontiguousarray(np.concatenate([sweep, _METRES_PER_RAD * axes], axis=1).T)
            # A joint that presses against its limit is left out, so that the others make up for it.
            pull = np.vecmat(error, jacobian)
            free = ~((joint_rad <= self.low_rad) & (pull < 0) | (joint_rad >= self.high_rad) & (pull > 0))
            jacobian *= free[:, None]
            lean = 0 * pull if rest_rad is None or left < iterations else _POSTURE_GAIN * (rest_rad - joint_rad) * free
            normal = jacobian @ jacobian.mT + _DAMPING**2 * np.eye(6)
            effort = np.linalg.solve(normal, (error - np.matvec(jacobian, lean))[:, :, None])[:, :, 0]
            update = bounded(lean + np.vecmat(effort, jacobian), _LARGEST_UPDATE_RAD)
            joint_rad = np.clip(joint_rad + update, self.low_rad, self.high_rad)
        return joint_rad, np.linalg.norm(error, axis=1)


class Controller:
    """Follows actions of `[dx, dy, dz, drx, dry, drz, gripper]`. The steps are from the measured pose.

    Args:
        settings: The `controller` of a contract's action, with the chain's `links`, `low_rad` and `high_rad`.

    Attributes:
        clipped: For each robot, how often its step of the tool, and its step of the joints, was shortened.
        lost: Whether no joint angles reached the last goal. That arm is held where it is.
    """

    def __init__(self, settings: Mapping[str, Any], robots: int = 1) -> None:
        self.settings = settings
        self.chain = Chain(settings["links"], settings["low_rad"], settings["high_rad"])
        self.clipped, self.lost = np.zeros((robots, 2), int), np.zeros(robots, bool)
        self._target_rad = np.zeros((robots, len(self.chain.low_rad)))

    def reset(self, rows: Any, joint_rad: np.ndarray) -> None:
        self._target_rad[rows], self.clipped[rows], self.lost[rows] = joint_rad, 0, False

    def ticks(self, control_step: int) -> np.ndarray:
        """When the servos' ticks fall in a control step, as parts of it. Their rate need not be a multiple of its."""
        servo_hz, control_hz = self.settings["servo_hz"], self.settings["control_hz"]
        first, end = (-(-step * servo_hz // control_hz) for step in (control_step, control_step + 1))
        return (np.arange(first, end) * control_hz - control_step * servo_hz) / servo_hz

    def targets(self, rows: Any, joint_rad: np.ndarray, action: np.ndarray, control_step: int) -> np.ndarray:
        """The joints' targets and then the gripper's, at each tick of this step: (ticks, robots, joints + 1)."""
        settings, last_rad = self.settings, self._target_rad[rows]
        position, rotation = self.chain.pose(joint_rad)
        shift, turn = bounded(action[:, :3], settings["step_m"]), bounded(action[:, 3:6], settings["step_rad"])
        goal = position + shift, to_matrix(turn) @ rotation
        goal_rad, miss_m = self.chain.solve(joint_rad, *goal, _ITERATIONS, settings["rest_rad"])
        self.lost[rows] = lost = ~(miss_m < _REACHED_M)
        way_rad = np.where(lost[:, None], joint_rad, goal_rad) - last_rad
        # All joints slow down together, so that the tool keeps its direction.
        excess = np.abs(way_rad).max(axis=1) * settings["control_hz"] / settings["joint_speed_rad_s"]
        way_rad /= np.maximum(1, excess)[:, None]
        shortened = np.abs(np.hstack([shift, turn]) - action[:, :6]).max(axis=1) > 1e-7
        self.clipped[rows] += np.column_stack([shortened, excess > 1])
        self._target_rad[rows] = last_rad + way_rad
        shares = np.append(self.ticks(control_step)[1:], 1)[:, None, None]
        gripper = np.broadcast_to(action[:, 6:].clip(0, 1), (len(shares), len(action), 1))
        return np.concatenate([last_rad + shares * way_rad, gripper], axis=2)
