"""The scripted expert of `cup_pour`. All but its decision to close follows from the present scene."""

import numpy as np

from lerobot_bottle.cartesian import bounded
from lerobot_bottle.tasks.cup_pour.task import GRASP_AXES, CupPour
from lerobot_bottle.tasks.cup_pour.views import LIFTED_M, REACH, Seen
from lerobot_bottle.tasks.scripting import Style, ramp

_POURED_RAD = np.radians(100)
_STYLE = {"stride_m": (0.013, 0.017), "tilt_rad": (0.045, 0.06), "standoff_m": (0.06, 0.075)}


class Expert:
    def __init__(self, task: CupPour) -> None:
        self._task, self._style = task, Style(_STYLE, task.worlds)
        self._closing = np.zeros(task.worlds, dtype=bool)

    def reset(self, worlds: np.ndarray | slice = slice(None)) -> None:
        self._style.draw(worlds, self._task.seeds)
        self._closing[worlds] = False

    def act(self) -> np.ndarray:
        task, style = self._task, self._style
        seen, opening = Seen(task.environment_state()), task.arm.as_read(task.arm.joint_rad)[:, -1]
        miss_m, held = seen.size("to_grasp"), seen.held
        lost = (miss_m > 0.02) | (opening < 0.7)
        self._closing = held | np.where(self._closing, ~lost, (miss_m < 0.003) & (task.options.task != REACH))

        aside, below, ahead = (seen["to_grasp"] @ GRASP_AXES).T
        unready = np.max(
            [ramp(np.abs(aside), 0.002, 0.012), ramp(np.abs(below), 0.03, 0.06), ramp(opening, 0.97, 0.9)], 0
        )
        back_m = unready * ~self._closing * style["standoff_m"]
        # Over the cup with no room to spare, it backs away before it comes down.
        way = seen["to_grasp"] - back_m[:, None] * GRASP_AXES[:, 2]
        way[:, 2] = np.where((back_m > 0.02) & (ahead - below / 2 < 0.04), np.maximum(way[:, 2], 0), way[:, 2])
        reach = 0.45 * way, 0.3 * seen["turn_to_grasp"]

        aim = seen["spout_to_aim"]
        high = np.maximum(ramp(seen["cup_clearance"], 0.03, LIFTED_M), seen.tilt_rad > 0.3)
        tilt_rad = (1 - ramp(seen.size("spout_to_aim"), 0.015, 0.035)) * np.minimum(
            style["tilt_rad"], 0.4 * (_POURED_RAD - seen.tilt_rad)
        )
        pitch = -tilt_rad[:, None] * GRASP_AXES[:, 0]
        level = 0.3 * np.cross(task.tool_rotation[:, :, 0], GRASP_AXES[:, 0])
        carry = 0.45 * aim * np.column_stack([high, high, 0 * high + 1])
        pour = bounded(carry, style["stride_m"]) - np.cross(pitch, task.spout() - task.tool_position), pitch + level

        shift, turn = np.where(held[:, None], pour, reach)
        steps = bounded(shift, style["stride_m"]), bounded(turn, 0.07)
        return np.column_stack([*steps, ~self._closing]).astype(np.float32)
