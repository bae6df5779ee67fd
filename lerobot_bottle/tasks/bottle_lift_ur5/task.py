"""The scene, starts and measurements of `bottle_lift_ur5`."""

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from lerobot_bottle.cartesian import to_matrix
from lerobot_bottle.robots.ur5 import ARM, UR5
from lerobot_bottle.sim.contacts import add_force_sensor
from lerobot_bottle.sim.model import ModelFields, robot_spec
from lerobot_bottle.sim.noise import uniform
from lerobot_bottle.sim.randomization import Draw
from lerobot_bottle.sim.tool import ToolDrive, aimed
from lerobot_bottle.tasks.bottle import add_bottle
from lerobot_bottle.tasks.bottle_lift_ur5 import BottleLiftUr5Options
from lerobot_bottle.tasks.bottle_lift_ur5.faults import Faults
from lerobot_bottle.tasks.bottle_task import BottleTask
from lerobot_bottle.tasks.lift import HOLD_S
from lerobot_bottle.tasks.table import add_table, harden_contacts
from lerobot_bottle.tasks.task import Outcome

GRASP_HEIGHT_M = 0.12
STRICT_CLEARANCE_M, STRICT_TOUCHING = 0.15, 0.95

_BOTTLE_XY_M = (0.88, 0.0)
_TOOL_START_M, _TOOL_PITCH_DEG = (0.6, 0, 0.14), 22  # In the base's frame.
_GRACE_S = 2.0
_ASTRAY_SHARE = 0.35
_PADS = ("left_finger", "right_finger")


class BottleLiftUr5(BottleTask):
    """An episode that has met the lift rule goes on briefly, until it meets the stricter one too."""

    timed_joints, workspace_radius_m = ARM, 1.3
    drive: ToolDrive

    def __init__(self, options: BottleLiftUr5Options, worlds: int) -> None:
        super().__init__(options, worlds, min(UR5.motors[joint].free_speed_rad_s for joint in ARM))
        tool, base = self.batch.site("tool"), self.batch.site("base")
        self.tool_position, self.tool_rotation = tool.xpos, tool.xmat.reshape(worlds, 3, 3)
        self.base_position, self.base_rotation = base.xpos, base.xmat.reshape(worlds, 3, 3)
        self.diverse = options.paths == "diverse"
        self._faults = Faults(worlds, options.closure_faults)
        self._forces = {pad: self.batch.sensor(f"{pad}_force") for pad in _PADS}
        self._recent = np.zeros((2, worlds, round(HOLD_S * self.info.fps) + 1), dtype=bool)  # High, and touching.
        self._lifted_steps = np.zeros(worlds, dtype=int)

    def build_scene(self) -> mujoco.MjSpec:
        spec = robot_spec(UR5)
        add_table(spec, centre=(0.85, 0), half_size=(0.55, 0.7))
        add_bottle(spec)
        harden_contacts(spec)
        return spec

    def add_sensors(self, spec: mujoco.MjSpec) -> None:
        super().add_sensors(spec)
        for pad in _PADS:
            add_force_sensor(spec, f"{pad}_force", pad, "bottle")

    def shape_scene(self, fields: ModelFields, draw: Draw) -> None:
        super().shape_scene(fields, draw)
        base = fields.model.body("base").id
        # The table's top stays at height zero, so a higher table is a lower arm.
        fields["body_pos"][:, base] += draw["base_shift_m"] - draw["table_height_m"] * (0, 0, 1)
        turn = Rotation.from_rotvec(draw["base_turn_deg"], degrees=True)
        fields["body_quat"][:, base] = turn.as_quat(scalar_first=True)

    def start(self, worlds: np.ndarray, draw: Draw) -> None:
        self.stand_bottle(worlds, _BOTTLE_XY_M + draw["bottle_shift_m"])
        rotation = to_matrix(np.radians(draw["tool_turn_deg"])) @ aimed(np.zeros(1), np.radians([_TOOL_PITCH_DEG]))
        position = _TOOL_START_M + draw["tool_shift_m"]
        if self.options.disturbances:  # Some start as after a poor approach: near the bottle, and off to a side.
            chance, back, *off = uniform(self.seeds[worlds], "astray", 4).T[:, :, None]
            before = np.hstack([-0.09 - 0.1 * back, (0.12 + 0.08 * back) * (off[0] - 0.5), -0.01 + 0.14 * off[1]])
            astray = np.pad(self._start_xy[worlds], [(0, 0), (0, 1)]) + before
            position = np.where(chance < _ASTRAY_SHARE, astray, position)
        joint_rad, _ = self.drive.solve(position, rotation)
        self.arm.place(worlds, np.pad(joint_rad, [(0, 0), (0, 1)], constant_values=UR5.high_rad[-1]))
        self._recent[:, worlds] = self._lifted_steps[worlds] = 0
        self._faults.reset(worlds, self.seeds[worlds])

    def grip_forces(self) -> dict[str, np.ndarray]:
        return self._forces

    def disturb(self, worlds: np.ndarray, command: np.ndarray) -> np.ndarray:
        distance_m = np.linalg.norm((self.bottle.position - self.tool_position)[:, :2], axis=1)
        self.shoved[:] = self._faults.apply(command, self.seeds, self.control_step, distance_m, self.held())
        return command

    def _strict(self) -> np.ndarray:
        high, touching = self._recent
        return high.all(axis=1) & (touching.mean(axis=1) >= STRICT_TOUCHING)

    def judge(self, stepped: np.ndarray) -> np.ndarray:
        outcome, worlds = super().judge(stepped), np.flatnonzero(stepped)
        now = np.array([self.bottle.clearance_and_tilt()[0] > STRICT_CLEARANCE_M, self.held()])
        self._recent[:, worlds, self.control_step[worlds] % self._recent.shape[2]] = now[:, worlds]
        self._lifted_steps += stepped & ((outcome == Outcome.SUCCESS) | (self._lifted_steps > 0))
        over = self._strict() | (self._lifted_steps > _GRACE_S * self.info.fps) | (self.control_step >= self.max_steps)
        verdict = np.where(over & (self._lifted_steps > 0), Outcome.SUCCESS, Outcome.RUNNING)
        return np.where(outcome > Outcome.SUCCESS, outcome, verdict)

    def environment_state(self) -> np.ndarray:
        bottle = self.bottle
        in_tool_frame = np.vecmat(bottle.position - self.tool_position, self.tool_rotation)
        columns = (bottle.position, bottle.axis(), bottle.velocity, in_tool_frame, self.arm.speed_rad_s, self.held())
        return np.column_stack(columns).astype(np.float32)

    def reward_terms(self) -> dict[str, np.ndarray]:
        grasp = self.bottle.foot() + GRASP_HEIGHT_M * self.bottle.axis()
        return self.lift_rewards(np.linalg.norm(grasp - self.tool_position, axis=1))

    def metrics(self) -> dict[str, np.ndarray]:
        return {
            "strict_lift": (self._strict() & (self.outcome == Outcome.SUCCESS)).astype(float),
            "unintended_contact": (self.outcome == Outcome.CONTACT).astype(float),
            **dict(zip(("tool_clips", "joint_clips"), self.drive.controller.clipped.T.astype(float), strict=True)),
            **super().metrics(),
        }

    def groups(self) -> dict[str, np.ndarray]:
        bands = {
            "reach": ("bottle_shift_m", [0.0], ["near", "far"]),
            "mass": ("bottle_mass_kg", [0.35], ["light", "heavy"]),
        }
        return self.banded(bands) | ({"fault": self._faults.labels()} if self.options.disturbances else {})
