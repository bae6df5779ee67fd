"""The scripted expert of `block_lift`. Its goal follows from the present scene, so a miss needs no special handling."""

import numpy as np

from lerobot_bottle.robots.xtrainer import FINGER_TRAVEL_M
from lerobot_bottle.tasks.block_lift import grasp
from lerobot_bottle.tasks.block_lift.task import BlockLift
from lerobot_bottle.tasks.scripting import Style, ramp

APPROACH, CLOSE, LIFT = range(3)

_STYLE = {"speed_rad_s": (0.85, 0.95), "hover_m": (0.1, 0.12)}
_ROLL_HASTE = 1.6
_GRASP_HEIGHT_M, _CARRY_HEIGHT_M, _CARRY_REACH_M = 0.0095, 0.17, 0.58
_GAIN, _SMOOTHING = 0.18, 0.5
_EMPTY = 0.12


class Expert:
    """The nearer arm hovers until it is lined up, comes down, closes, and lifts once both fingers press."""

    def __init__(self, task: BlockLift) -> None:
        self._task, self._style = task, Style(_STYLE, task.worlds)
        self.phase, self._held_steps, self._loose_steps = np.zeros((3, task.worlds), dtype=int)
        self._goal_rad = np.tile(grasp.START_RAD, (task.worlds, 1))
        self._target, self._stride_rad = np.zeros((task.worlds, 7)), np.zeros((task.worlds, 6))
        self._place, self._closing_rad = np.ones((task.worlds, 3)), np.zeros(task.worlds)

    def reset(self, worlds: np.ndarray | slice = slice(None)) -> None:
        self._style.draw(worlds, self._task.seeds)
        self.phase[worlds], self._target[worlds] = APPROACH, self._task.working_arm()[worlds]
        self._held_steps[worlds] = self._loose_steps[worlds] = self._stride_rad[worlds] = 0
        self._look(worlds)
        start_rad, place = self._target[worlds, :6], self._place[worlds]
        rotation = grasp.tool_rotation(place[:, :2], self._closing_rad[worlds], start_rad)
        self._goal_rad[worlds] = grasp.ARM.solve(start_rad, np.add(place, (0, 0, 0.05)), rotation, 10)[0]

    def _look(self, worlds: np.ndarray | slice) -> None:
        task = self._task
        x, y, _ = task.block.rotation[:, :, 0].T
        self._place[worlds] = grasp.mirrored(task.block.position, task.right)[worlds]
        self._closing_rad[worlds] = (np.arctan2(y, np.where(task.right, -x, x)) + np.pi / 2)[worlds]

    def act(self) -> np.ndarray:
        task, style, arm = self._task, self._style, self._task.working_arm()
        self.phase[task.shoved] = APPROACH
        self._look(self.phase == APPROACH)
        self._target[task.shoved], self._stride_rad[task.shoved] = arm[task.shoved], 0
        xy = self._place[:, :2]
        rotation = grasp.tool_rotation(xy, self._closing_rad, self._goal_rad)
        # Tilted jaws open less, and come down as they close, so that the lower finger clears the table.
        slant = np.abs(rotation[:, 2, 0])
        wide = 1 - slant
        gripper = np.where(self.phase == APPROACH, wide, 0)
        self._target[:, 6] += np.clip(gripper - self._target[:, 6], -0.08, 0.15)
        height_m = task.surface_m + _GRASP_HEIGHT_M + slant * FINGER_TRAVEL_M * np.maximum(self._target[:, 6], 0.25)
        position = np.column_stack([xy, height_m])

        across, along, above = np.vecmat(position - grasp.ARM.pose(arm[:, :6])[0], rotation).T
        aside, askew = np.hypot(across, along), np.abs(self._goal_rad[:, 5] - arm[:, 5])
        unready = np.max([ramp(aside, 0.006, 0.06), ramp(askew, 0.1, 0.8), ramp(wide - arm[:, 6], 0.1, 0.5)], axis=0)
        self._advance((aside < 0.008) & (above < 0.006) & (askew < 0.15) & (unready < 0.1), aside, arm[:, 6])
        position -= (unready * style["hover_m"] * (self.phase == APPROACH))[:, None] * rotation[:, :, 2]
        carry = xy * np.minimum(1, _CARRY_REACH_M / np.linalg.norm(xy, axis=1))[:, None]
        lifting = self.phase == LIFT
        position[lifting] = np.column_stack([carry, np.full(task.worlds, task.surface_m + _CARRY_HEIGHT_M)])[lifting]
        self._goal_rad = grasp.nearest_roll(grasp.ARM.solve(self._goal_rad, position, rotation, 2)[0], arm[:, 5])

        stride, most = _GAIN * (self._goal_rad - self._target[:, :6]), style["speed_rad_s"][:, None] / task.info.fps
        stride[:, :5] /= np.maximum(1, np.abs(stride[:, :5]).max(axis=1, keepdims=True) / most)
        # It rolls only once the wrist's camera can show how the block lies.
        roll_most = _ROLL_HASTE * most * ramp(aside, 0.16, 0.08)[:, None]
        stride[:, 5:] = stride[:, 5:].clip(-roll_most, roll_most)
        self._stride_rad += _SMOOTHING * (stride - self._stride_rad)
        self._target[:, :6] += self._stride_rad
        return task.as_action(self._target)

    def _advance(self, in_place: np.ndarray, aside_m: np.ndarray, opening: np.ndarray) -> None:
        held, phase = self._task.held(), self.phase.copy()
        self._held_steps, self._loose_steps = (self._held_steps + 1) * held, (self._loose_steps + 1) * ~held
        self.phase[(phase == APPROACH) & in_place] = CLOSE
        self.phase[(phase == CLOSE) & (self._held_steps >= 3)] = LIFT
        missed = (phase == CLOSE) & ((opening < _EMPTY) | (aside_m > 0.03)) | (phase == LIFT) & (self._loose_steps > 5)
        self.phase[missed] = APPROACH
