"""The scripted expert of `bottle_lift_ur5`. It follows a Hermite path to the bottle, and plans anew after a fault."""

import numpy as np

from lerobot_bottle.cartesian import bounded, turn_between, unit
from lerobot_bottle.sim.tool import aimed
from lerobot_bottle.tasks.bottle_lift_ur5.task import GRASP_HEIGHT_M, BottleLiftUr5
from lerobot_bottle.tasks.scripting import Style

APPROACH, CLOSE, LIFT = range(3)

_STYLE = {
    "speed_m_s": (0.13, 0.19),
    "grasp_height_m": (GRASP_HEIGHT_M - 0.007, GRASP_HEIGHT_M + 0.007),
    "yaw_rad": (-0.1, 0.1),
    "pitch_rad": (0.3, 0.46),
    "standoff_m": (0.05, 0.08),
    # How far the two waypoints lie beside and above the straight way.
    "via_aside_m": (-0.02, 0.02),
    "via_above_m": (-0.02, 0.02),
    "near_aside_m": (-0.005, 0.005),
    "near_above_m": (-0.005, 0.005),
}
_CARRY_M = 0.3  # Above the base, where a policy can tell that it has arrived.
# It arrives slowly, since a policy looks only once a second until it is about to close.
_ARRIVAL_M_S, _BRAKING_HZ = 0.018, 0.85
_NARROW, _EMPTY = 0.7, 0.3
_CLEAR_OF_CLOSED_JAWS_M = 0.085


def hermite(knots: np.ndarray, along_m: np.ndarray) -> np.ndarray:
    """Points on smooth paths through `knots`, shaped (paths, knots, 3), by the distance along their chords."""
    rows, chords = np.arange(len(knots)), np.diff(knots, axis=1)
    lengths = np.linalg.norm(chords, axis=2)
    tangents, ends = unit(np.gradient(knots, axis=1)), lengths.cumsum(axis=1)
    piece = (along_m[:, None] > ends[:, :-1]).sum(axis=1)
    length = np.maximum(lengths[rows, piece], 1e-9)[:, None]
    u = np.clip(1 - (ends[rows, piece] - along_m)[:, None] / length, 0, 1)
    bend = (1 - u) * tangents[rows, piece] - u * tangents[rows, piece + 1]
    return knots[rows, piece] + u * u * (3 - 2 * u) * chords[rows, piece] + length * u * (1 - u) * bend


class Expert:
    """Lifts only once both pads press on the bottle."""

    def __init__(self, task: BottleLiftUr5) -> None:
        self._task, self._style = task, Style(_STYLE, task.worlds)
        self.phase, self._held_steps, self._loose_steps = np.zeros((3, task.worlds), dtype=int)
        self._along_m, self._speed_m_s, self._opening = np.zeros((3, task.worlds))
        self._knots, self._unplanned = np.zeros((task.worlds, 4, 3)), np.ones(task.worlds, dtype=bool)

    def reset(self, worlds: np.ndarray | slice = slice(None)) -> None:
        if self._task.diverse:
            self._style.draw(worlds, self._task.seeds)
        self.phase[worlds], self._unplanned[worlds] = APPROACH, True
        self._held_steps[worlds] = self._loose_steps[worlds] = 0

    def act(self) -> np.ndarray:
        task, style = self._task, self._style
        position, period_s = task.tool_position, 1 / task.info.fps
        grasp = task.bottle.foot() + style["grasp_height_m"][:, None] * task.bottle.axis()
        rotation = aimed(style["yaw_rad"], style["pitch_rad"])
        opening = task.arm.as_read(task.arm.joint_rad)[:, -1]
        narrow = opening < _NARROW
        self._advance(np.linalg.norm(grasp - position, axis=1), opening)
        self._plan(grasp, rotation, narrow)

        ends_m = np.linalg.norm(np.diff(self._knots, axis=1), axis=2).cumsum(axis=1)
        stop_m = np.where(narrow, ends_m[:, 1], ends_m[:, 2])
        to_carry_m = _CARRY_M - np.vecdot(position - task.base_position, task.base_rotation[:, :, 2])
        fastest = np.select(
            [self.phase == APPROACH, self.phase == LIFT],
            [np.minimum(style["speed_m_s"], _ARRIVAL_M_S + _BRAKING_HZ * (ends_m[:, 2] - self._along_m)), 0.3],
        )
        self._speed_m_s = np.minimum(fastest, self._speed_m_s + 0.04)
        stride_m = self._speed_m_s * period_s
        self._along_m = np.clip(stop_m, self._along_m, self._along_m + stride_m)
        rise = np.minimum(stride_m, 0.3 * to_carry_m)[:, None] * (0, 0, 1)
        shift = np.where(self.phase[:, None] == LIFT, rise, hermite(self._knots, self._along_m) - position)
        turn = bounded(0.15 * turn_between(task.tool_rotation, rotation), 0.03) * (self.phase != LIFT)[:, None]
        self._opening = np.where(self.phase == APPROACH, 1, np.maximum(self._opening - 0.15, 0))
        steps = (np.vecmat(step, task.base_rotation) for step in (bounded(shift, 0.018), turn))
        return np.column_stack([*steps, self._opening]).astype(np.float32)

    def _advance(self, miss_m: np.ndarray, opening: np.ndarray) -> None:
        task, phase = self._task, self.phase.copy()
        held = task.held()
        self._held_steps, self._loose_steps = (self._held_steps + 1) * held, (self._loose_steps + 1) * ~held
        self.phase[(phase == APPROACH) & (miss_m < 0.005) & (opening > _NARROW)] = CLOSE
        self.phase[(phase == CLOSE) & (self._held_steps >= 2)] = LIFT
        missed = (phase == CLOSE) & ((opening < _EMPTY) | task.shoved) | (phase == LIFT) & (self._loose_steps > 5)
        self.phase[missed] = APPROACH
        self._unplanned |= missed | task.shoved

    def _plan(self, grasp: np.ndarray, rotation: np.ndarray, narrow: np.ndarray) -> None:
        """By a waypoint and a point before the bottle. Off to one side or with narrow jaws, that means backing away."""
        style, position = self._style, self._task.tool_position
        moved = np.linalg.norm(self._knots[:, 3] - grasp, axis=1) > 0.003
        stale = self._unplanned | moved & (self.phase == APPROACH)
        aside, below, ahead = np.vecmat(grasp - position, rotation).T
        needed_m = np.interp(np.hypot(aside, below / 2), (0.006, 0.02), (0, 0.06))
        needed_m = np.maximum(needed_m, narrow * _CLEAR_OF_CLOSED_JAWS_M)
        standoff_m = np.maximum(np.minimum(style["standoff_m"], 0.7 * ahead), needed_m)

        def beside(name: str, share: np.ndarray, back_m: np.ndarray) -> np.ndarray:
            offset = [share * style[f"{name}_aside_m"], -share * style[f"{name}_above_m"], -back_m]
            return np.matvec(rotation, np.column_stack(offset))

        far = np.clip((ahead - standoff_m) / 0.15, 0, 1)
        near = grasp + beside("near", np.minimum(1, 3 * far), standoff_m)
        # By halfway it has nearly lined up, so that a policy learns to answer an error at once.
        halfway = near + beside("via", far, (ahead - standoff_m) / 2)
        knots = np.stack([position, halfway + 0.15 * (position - halfway), near, grasp], axis=1)
        self._knots[stale], self._along_m[stale], self._speed_m_s[stale] = knots[stale], 0, 0.05
        self._unplanned[:] = False
