"""What `cup_pour` observes, and when each skill has done its part. Every skill and the manager see the same."""

import numpy as np

from lerobot_bottle.tasks.options import vectors

FULL, REACH, LIFT, POUR = "full", "reach", "lift", "pour"
SKILLS = (REACH, LIFT, POUR)

LIFTED_M = 0.09

NAMES = {
    **vectors(to_grasp="m", to_grasp_near="1", turn_to_grasp="radian", tool_velocity="m/s"),
    **vectors(cup_axis="1", cup_velocity="m/s", spout_to_aim="m", spout_to_aim_near="1"),
    **{"tilt_to_go": "radian", "cup_clearance": "m", "held": "1", "fill": "1", "in_vessel": "1", "spilled": "1"},
}
_PLACES = {name: place for place, name in enumerate(NAMES)}


class Seen:
    """The environment state by name. A vector is named without its axis."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = values

    def __getitem__(self, name: str) -> np.ndarray:
        if name in _PLACES:
            return self.values[:, _PLACES[name]]
        return self.values[:, _PLACES[f"{name}.x"] :][:, :3]

    def size(self, vector: str) -> np.ndarray:
        return np.linalg.norm(self[vector], axis=1)

    @property
    def held(self) -> np.ndarray:
        return self["held"] > 0

    @property
    def tilt_rad(self) -> np.ndarray:
        return np.arccos(self["cup_axis.z"].clip(-1, 1))

    def done(self, skill: str) -> np.ndarray:
        """For reach and lift. The pour goes on to the task's end."""
        if skill == REACH:
            return (self.size("to_grasp") < 0.007) & (self.size("turn_to_grasp") < 0.15)
        return self.held & (self["cup_clearance"] > LIFTED_M) & (self.tilt_rad < 0.2)
