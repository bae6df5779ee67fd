"""The scene, starts and measurements of `bottle_lift`."""

import mujoco
import numpy as np

from lerobot_bottle.robots.so101 import SO101
from lerobot_bottle.sim.contacts import add_depth_sensor, add_force_sensor, every_substep, opposed
from lerobot_bottle.sim.model import ModelFields, robot_spec
from lerobot_bottle.sim.noise import uniform
from lerobot_bottle.sim.randomization import Draw
from lerobot_bottle.tasks.bottle import Bottle, add_bottle, shape_bottle
from lerobot_bottle.tasks.bottle_lift import HOME, INFO, BottleLiftOptions
from lerobot_bottle.tasks.bottle_lift.reward import reward_terms
from lerobot_bottle.tasks.lift import LiftJudge, LiftReading
from lerobot_bottle.tasks.table import add_table, harden_contacts
from lerobot_bottle.tasks.task import Task

_WORKSPACE_RADIUS_M = 0.6
_ASTRAY_SHARE, _EMPTY_LIFT_SHARE = 0.22, 0.25
_LOW_MISS, _HIGH_MISS = (-40, 68, -15), (-35, 20, 10)  # shoulder_lift, elbow_flex and wrist_flex in degrees
_MID_LIFT, _CARRY, _LEVEL_ROLL = (-8, 30, -15), (-32, 27, 9), -87.3
_JAWS = ("fixed_jaw", "moving_jaw")
_DEPTHS = {"arm_table": ("base", "world"), "arm_arm": ("base", "base"), "anywhere": ()}


class BottleLift(Task):
    def __init__(self, options: BottleLiftOptions, worlds: int) -> None:
        self.servo = SO101.servos[options.servo]
        super().__init__(options, worlds)
        self.bottle = Bottle(self.batch, self.draw["bottle_radius_m"][:, 0], self.draw["bottle_height_m"][:, 0])
        tool = self.batch.site("tool")
        self.tool_position, self.tool_rotation = tool.xpos, tool.xmat.reshape(worlds, 3, 3)
        self.jaw_forces = self.batch.sensor(_JAWS[0]), self.batch.sensor(_JAWS[1])
        self._depth = {name: every_substep(self.batch, name) for name in _DEPTHS}
        self._depth_now = self.batch.sensor("anywhere")[:, 0]
        self._speeds = [every_substep(self.batch, joint) for joint in SO101.joints[:-1]]
        self._judge = LiftJudge(worlds, self.info.fps, self.servo.free_speed_rad_s)
        self._start_xy = np.zeros((worlds, 2))

    def build_scene(self) -> mujoco.MjSpec:
        spec = robot_spec(SO101, self.servo)
        # What is drawn of the mount goes with a measured camera, which would otherwise be inside it or behind it.
        spec.geom("camera_mount").pos += np.subtract(*(i.cameras["wrist"].position for i in (self.info, INFO)))
        add_table(spec, centre=(0.25, 0), half_size=(0.45, 0.55))
        add_bottle(spec)
        harden_contacts(spec)
        return spec

    def add_sensors(self, spec: mujoco.MjSpec) -> None:
        for jaw in _JAWS:
            add_force_sensor(spec, jaw, jaw, "bottle")
        for name, trees in _DEPTHS.items():
            add_depth_sensor(spec, name, self.info.substeps, *trees)
        for joint in SO101.joints[:-1]:
            spec.add_sensor(
                name=joint,
                type=mujoco.mjtSensor.mjSENS_JOINTVEL,
                objtype=mujoco.mjtObj.mjOBJ_JOINT,
                objname=joint,
                nsample=self.info.substeps,
            )

    def shape_scene(self, fields: ModelFields, draw: Draw) -> None:
        shape_bottle(
            fields, *(draw[f"bottle_{name}"][:, 0] for name in ("radius_m", "height_m", "mass_kg", "friction"))
        )

    def start(self, worlds: np.ndarray, draw: Draw) -> None:
        bearing = np.radians(draw["bottle_bearing_deg"])
        self._start_xy[worlds] = draw["bottle_distance_m"] * np.hstack([np.cos(bearing), np.sin(bearing)])
        self.bottle.stand(worlds, self._start_xy[worlds])
        pose_rad = SO101.to_rad(np.array(HOME)) + np.radians(draw["arm_start_deg"])
        self.arm.place(
            worlds, self._astray(self.seeds[worlds], draw, pose_rad) if self.options.disturbances else pose_rad
        )
        self._judge.reset(worlds)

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

    def bad_start(self) -> np.ndarray:
        return self._depth_now < -1e-6

    def held(self) -> np.ndarray:
        return opposed(*self.jaw_forces)

    def shove_reach(self) -> np.ndarray:
        # Prising the jaws open in mid-air would only drop the bottle, and nothing recovers from that.
        return np.where(self.held()[:, None], [1.0, 0.9, 0.9, 0.9, 0.9, 0.0], [1.8, 1.0, 1.1, 1.3, 1.3, 2.5])

    def judge(self, stepped: np.ndarray) -> np.ndarray:
        clearance_m, tilt_deg = self.bottle.clearance_and_tilt()
        measured = self.evidence()
        reading = LiftReading(
            clearance_m=clearance_m,
            tilt_deg=tilt_deg,
            held=self.held(),
            arm_contact=measured["arm_overlap_m"] > 0,
            penetration_m=measured["overlap_m"],
            joint_speed_rad_s=measured["joint_speed_rad_s"],
            in_workspace=np.hypot(*self.bottle.position[:, :2].T) < _WORKSPACE_RADIUS_M,
        )
        return self._judge.update(reading, stepped)

    def evidence(self) -> dict[str, np.ndarray]:
        return {
            "bottle_pose": self.bottle.pose,
            "bottle_radius_m": self.bottle.radius,
            "bottle_height_m": self.bottle.height,
            **{f"{jaw}_force_n": force for jaw, force in zip(_JAWS, self.jaw_forces, strict=True)},
            "arm_overlap_m": -np.minimum(self._depth["arm_table"], self._depth["arm_arm"]).min(axis=1),
            "overlap_m": -self._depth["anywhere"].min(axis=1),
            "joint_speed_rad_s": np.abs(np.hstack([*self._speeds, self.arm.speed_rad_s[:, :-1]])).max(axis=1),
        }

    def environment_state(self) -> np.ndarray:
        bottle = self.bottle
        in_tool_frame = np.vecmat(bottle.position - self.tool_position, self.tool_rotation)
        vectors = (bottle.position, bottle.axis(), bottle.velocity, self.tool_position, in_tool_frame)
        columns = (*vectors, self.arm.speed_rad_s, bottle.radius, bottle.height, self.held())
        return np.column_stack(columns).astype(np.float32)

    def reward_terms(self) -> dict[str, np.ndarray]:
        return reward_terms(self)

    def metrics(self) -> dict[str, np.ndarray]:
        moved_m = np.linalg.norm(self.bottle.position[:, :2] - self._start_xy, axis=1)
        return {
            **self._judge.metrics(),
            "displacement_m": moved_m,
            "duration_s": self.control_step / self.info.fps,
            **dict(zip(("start_x_m", "start_y_m"), self._start_xy.T.copy(), strict=True)),
        }

    def groups(self) -> dict[str, np.ndarray]:
        bands: dict[str, tuple[str, list[float], list[str]]] = {
            "reach": ("bottle_distance_m", [0.34], ["near", "far"]),
            "side": ("bottle_bearing_deg", [-10, 10], ["right", "centre", "left"]),
            "mass": ("bottle_mass_kg", [0.09], ["light", "heavy"]),
        }
        return {
            axis: np.array(labels)[np.digitize(self.draw[name][:, 0], edges)]
            for axis, (name, edges, labels) in bands.items()
        }
