"""The scripted cameramen."""

import numpy as np

from lerobot_bottle.robots.so101 import SO101
from lerobot_bottle.sim.ik import InverseKinematics
from lerobot_bottle.tasks.follow_gripper import viewfinder as view
from lerobot_bottle.tasks.follow_gripper.task import FollowGripper, cameraman_spec

_WINDOWS_DEG = {"shoulder_lift": (-90, 40), "elbow_flex": (-80, 55), "wrist_roll": (-87, -87), "gripper": (0, 0)}
_LOOKAHEAD_STEPS, _SMOOTHING, _ZOOM_SHARE = 1.5, 0.8, 0.15
_HEAD_GAIN = 0.6
_PAN, _TILT = SO101.joints.index("shoulder_pan"), SO101.joints.index("wrist_flex")


class LookAt:
    """The expert. It knows where the fingertip is, and solves for the pose in which it would be at the shot."""

    def __init__(self, task: FollowGripper) -> None:
        self._task, self._ik = task, InverseKinematics(cameraman_spec(), task.worlds, "lens", 2, metres_per_rad=0.001)
        for joint, window in _WINDOWS_DEG.items():
            place = SO101.joints.index(joint)
            self._ik.low_rad[place], self._ik.high_rad[place] = np.radians(window)
        self._tip, self._gravity_nm = np.zeros((task.worlds, 3)), task.batch.bind("qfrc_bias")[:, task.arm.dofs]

    def reset(self, worlds: np.ndarray | slice = slice(None)) -> None:
        self._tip[worlds] = self._task.tip_position[worlds]

    def act(self) -> np.ndarray:
        task, up = self._task, np.tile([0, 0, 1], (self._task.worlds, 1))
        ahead = task.tip_position + _LOOKAHEAD_STEPS * (task.tip_position - self._tip)
        self._tip = task.tip_position.copy()
        # Pointing comes first, so the size is approached a little at a time.
        size, shot = view.box_of(task.tip_in_view())[:, 2:], task.finder.shot
        wanted = view.point_of(np.hstack([shot[:, :2], size + _ZOOM_SHARE * (shot[:, 2:] - size)]))
        worlds = np.flatnonzero(task.running)
        sag_rad = self._gravity_nm / np.maximum(task.arm.kp, 1e-6)
        guess_rad = (SO101.to_rad(task.finder.goal) - task.arm.offset_rad - sag_rad).clip(
            self._ik.low_rad, self._ik.high_rad
        )
        way = task.arm.as_read(self._ik.solve(worlds, guess_rad, wanted, ahead, up, 3) + sag_rad) - task.finder.goal
        return (_SMOOTHING * way).clip(-view.MAX_DELTA_DEG, view.MAX_DELTA_DEG).astype(np.float32)


class HeadOnly:
    """Pans and tilts in proportion to the detection's error, and towards where it was last seen."""

    def __init__(self, task: FollowGripper) -> None:
        self._task = task

    def reset(self) -> None:
        pass

    def act(self) -> np.ndarray:
        finder, action = self._task.finder, np.zeros_like(self._task.target)
        error = (finder.last_box - finder.shot)[:, :2] * finder.last_box[:, 2:].astype(bool)
        action[:, [_PAN, _TILT]] = _HEAD_GAIN * np.degrees(np.arctan(error * view.HALF_VIEW))
        return action.clip(-view.MAX_DELTA_DEG, view.MAX_DELTA_DEG)
