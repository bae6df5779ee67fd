"""What each stage observes, as functions of what the full task observes.

The stages' own envs and the `staged` policy both go through these, so a stage sees in use what it saw in training.
"""

from dataclasses import dataclass

import numpy as np

from lerobot_bottle.robots.g1 import ARM, FINGERS
from lerobot_bottle.robots.robot import Robot
from lerobot_bottle.tasks.options import vectors

BOTTLE_XY_M = (0.39, -0.26)
GRASP_HEIGHT_M = 0.105
INWARD = np.array([1.0, 0.0, 0.0])
"""The direction of the ingress, in which the bottle enters the corner between the thumb and the fingers."""

PARTS = (*FINGERS, "thumb", "palm")
PHASES = ("side_open", "contact", "squeeze", "lift", "hold")


_SCENE = vectors(
    bottle_foot="m",
    bottle_axis="1",
    bottle_velocity="m/s",
    grip_position="m",
    grip_velocity="m/s",
    grip_forward="1",
    grip_up="1",
)
_FORCES = {f"{part}.force": "N" for part in PARTS}
APPROACH_NAMES = {
    **{f"{joint}.vel": "rad/s" for joint in ARM[:4]},
    **vectors(to_waypoint="m", to_waypoint_near="1", grip_position="m", grip_velocity="m/s", grip_up="1"),
    "waypoint_distance": "m",
}


def scene_names(robot: Robot) -> dict[str, str]:
    return {**_SCENE, **_FORCES, **{f"{joint}.vel": "rad/s" for joint in robot.joints}}


def grasp_names(robot: Robot) -> dict[str, str]:
    return {
        **vectors(bottle_in_grip="m", bottle_axis_in_grip="1", bottle_slip="m/s"),
        "bottle_foot.z": "m",
        **_FORCES,
        **{f"{joint}.lead": "rad" for joint in robot.joints[len(ARM) :]},
        **{f"{phase}.progress": "1" for phase in PHASES},
    }


@dataclass(frozen=True)
class Scene:
    """The full task's `observation.state` and `observation.environment_state`, each with a row per world."""

    joint_rad: np.ndarray
    values: np.ndarray

    def __getitem__(self, vector: str) -> np.ndarray:
        first = list(_SCENE).index(f"{vector}.x")
        return self.values[:, first : first + 3]

    @property
    def forces_n(self) -> np.ndarray:
        return self.values[:, len(_SCENE) :][:, : len(PARTS)]

    @property
    def speed_rad_s(self) -> np.ndarray:
        return self.values[:, len(_SCENE) + len(PARTS) :]

    @property
    def grasp_point(self) -> np.ndarray:
        return self["bottle_foot"] + GRASP_HEIGHT_M * self["bottle_axis"]

    def to_waypoint(self, waypoint_m: float) -> np.ndarray:
        return self.grasp_point - waypoint_m * INWARD - self["grip_position"]

    def in_grip(self, vector: np.ndarray) -> np.ndarray:
        forward, up = self["grip_forward"], self["grip_up"]
        return np.column_stack([np.vecdot(vector, axis) for axis in (forward, np.cross(up, forward), up)])


def approach_view(scene: Scene, waypoint_m: float) -> tuple[np.ndarray, np.ndarray]:
    """The stage's state and environment state: 4 and 20 values."""
    way = scene.to_waypoint(waypoint_m)
    parts = (way, np.tanh(way / 0.02), scene["grip_position"], scene["grip_velocity"], scene["grip_up"])
    values = np.column_stack([scene.speed_rad_s[:, :4], *parts, np.linalg.norm(way, axis=1)])
    return scene.joint_rad[:, :4], values.astype(np.float32)


def grasp_view(scene: Scene, scripted_rad: np.ndarray, progress: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`scripted_rad` are the script's targets for the hand in this step, and `progress` that of each of `PHASES`."""
    hand_rad, slip = scene.joint_rad[:, len(ARM) :], scene["bottle_velocity"] - scene["grip_velocity"]
    parts = map(scene.in_grip, (scene.grasp_point - scene["grip_position"], scene["bottle_axis"], slip))
    values = np.column_stack([*parts, scene["bottle_foot"][:, 2], scene.forces_n, scripted_rad - hand_rad, progress])
    return hand_rad, values.astype(np.float32)
