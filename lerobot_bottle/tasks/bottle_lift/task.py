"""The scene, starts and measurements of `bottle_lift`."""

import mujoco
import numpy as np

from lerobot_bottle.robots.so101 import SO101
from lerobot_bottle.sim.contacts import add_force_sensor
from lerobot_bottle.sim.model import robot_spec
from lerobot_bottle.sim.noise import uniform
from lerobot_bottle.sim.randomization import Draw
from lerobot_bottle.tasks.bottle import add_bottle
from lerobot_bottle.tasks.bottle_lift import HOME, INFO, BottleLiftOptions
from lerobot_bottle.tasks.bottle_lift.reward import reward_terms
from lerobot_bottle.tasks.bottle_task import BottleTask
from lerobot_bottle.tasks.table import add_table, harden_contacts

_ASTRAY_SHARE, _EMPTY_LIFT_SHARE = 0.22, 0.25
_LOW_MISS, _HIGH_MISS = (-40, 68, -15), (-35, 20, 10)  # shoulder_lift, elbow_flex and wrist_flex in degrees
_MID_LIFT, _CARRY, _LEVEL_ROLL = (-8, 30, -15), (-32, 27, 9), -87.3
_JAWS = ("fixed_jaw", "moving_jaw")


class BottleLift(BottleTask):
    timed_joints, workspace_radius_m = SO101.joints[:-1], 0.6

    def __init__(self, options: BottleLiftOptions, worlds: int) -> None:
        self.servo = SO101.servos[options.servo]
        super().__init__(options, worlds, self.servo.free_speed_rad_s)
        tool = self.batch.site("tool")
        self.tool_position, self.tool_rotation = tool.xpos, tool.xmat.reshape(worlds, 3, 3)
        self.jaw_forces = self.batch.sensor(_JAWS[0]), self.batch.sensor(_JAWS[1])

    def build_scene(self) -> mujoco.MjSpec:
        spec = robot_spec(SO101, self.servo)
        # What is drawn of the mount goes with a measured camera, which would otherwise be inside it or behind it.
        spec.geom("camera_mount").pos += np.subtract(
            self.info.cameras["wrist"].position, INFO.cameras["wrist"].position
        )
        add_table(spec, centre=(0.25, 0), half_size=(0.45, 0.55))
        add_bottle(spec)
        harden_contacts(spec)
        return spec

    def add_sensors(self, spec: mujoco.MjSpec) -> None:
        super().add_sensors(spec)
        for jaw in _JAWS:
            add_force_sensor(spec, jaw, jaw, "bottle")

    def start(self, worlds: np.ndarray, draw: Draw) -> None:
        bearing = np.radians(draw["bottle_bearing_deg"])
        self.stand_bottle(worlds, draw["bottle_distance_m"] * np.hstack([np.cos(bearing), np.sin(bearing)]))
        pose_rad = SO101.to_rad(np.array(HOME)) + np.radians(draw["arm_start_deg"])
        self.arm.place(
            worlds, self._astray(self.seeds[worlds], draw, pose_rad) if self.options.disturbances else pose_rad
        )

    def _astray(self, seeds: np.ndarray, draw: Draw, home_rad: np.ndarray) -> np.ndarray:
        """For some seeds, a pose that a miss leaves the arm in: off to one side, or lifting with empty jaws."""
        chance, pan, height, closed = uniform(seeds, "astray", 4).T[:, :, None]
        facing, scatter_rad = -draw["bottle_bearing_deg"], np.radians(draw["arm_start_deg"])

        def pose_rad(pan_deg: np.ndarray, low: tuple, high: tuple, roll: float, gripper: np.ndarray) -> np.ndarray:
            flex = np.array(low) + height * np.subtract(high, low)
            return SO101.to_rad(np.hstack([pan_deg, flex, np.full_like(pan, roll), gripper]))

        aside = pose_rad(facing + 30 * (pan - 0.5), _LOW_MISS, _HIGH_MISS, HOME[4], np.maximum(0, 130 * closed - 65))
        # Its readings are those of a real lift, so that only the cameras can tell the two apart.
        empty = pose_rad(1.13 * facing + 14 * (pan - 0.5), _MID_LIFT, _CARRY, _LEVEL_ROLL, 45 * closed)
        empty += scatter_rad * [0, 0.5, 0.5, 0.5, 0, 0] - np.radians(draw["calibration_offset_deg"])
        kinds = [chance < _ASTRAY_SHARE, chance > 1 - _EMPTY_LIFT_SHARE]
        return np.select(kinds, [aside + scatter_rad, empty], home_rad)

    def grip_forces(self) -> dict[str, np.ndarray]:
        return dict(zip(_JAWS, self.jaw_forces, strict=True))

    def shove_reach(self) -> np.ndarray:
        # Prising the jaws open in mid-air would only drop the bottle, and nothing recovers from that.
        return np.where(self.held()[:, None], [1.0, 0.9, 0.9, 0.9, 0.9, 0.0], [1.8, 1.0, 1.1, 1.3, 1.3, 2.5])

    def environment_state(self) -> np.ndarray:
        bottle = self.bottle
        in_tool_frame = np.vecmat(bottle.position - self.tool_position, self.tool_rotation)
        vectors = (bottle.position, bottle.axis(), bottle.velocity, self.tool_position, in_tool_frame)
        columns = (bottle.radius[:, None], bottle.height[:, None], self.held()[:, None])
        return np.concatenate((*vectors, self.arm.speed_rad_s, *columns), axis=1, dtype=np.float32)

    def reward_terms(self) -> dict[str, np.ndarray]:
        return reward_terms(self)

    def groups(self) -> dict[str, np.ndarray]:
        return self.banded(
            {
                "reach": ("bottle_distance_m", [0.34], ["near", "far"]),
                "side": ("bottle_bearing_deg", [-10, 10], ["right", "centre", "left"]),
                "mass": ("bottle_mass_kg", [0.09], ["light", "heavy"]),
            }
        )
