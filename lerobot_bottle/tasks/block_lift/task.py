"""The scene, starts and measurements of `block_lift`."""

from dataclasses import replace

import mujoco
import numpy as np
from mjbatch import Batch

from lerobot_bottle.robots.robot import Robot
from lerobot_bottle.robots.xtrainer import BASES_APART_M, SIDES, START, XTRAINER, as_left
from lerobot_bottle.sim.contacts import add_force_sensor
from lerobot_bottle.sim.model import ModelFields, robot_spec
from lerobot_bottle.sim.noise import uniform
from lerobot_bottle.sim.randomization import Draw
from lerobot_bottle.tasks.block_lift import FOAM_M, BlockLiftOptions, grasp
from lerobot_bottle.tasks.block_lift.faults import Faults
from lerobot_bottle.tasks.lift_task import LiftTask
from lerobot_bottle.tasks.table import add_table, harden_contacts

HALF_SIZE_M = np.array([0.03, 0.01, 0.01])

_CLEAR_OF_MIDDLE_M = 0.08  # Three degrees of the top camera's mounting are 7 cm out there.
# What that camera sees. Close in, the resting arm hides the larger bearings.
_FIRST_BEARING_RAD, _LOWEST_Y_M, _LAST_BEARING_BY_REACH = np.radians(-45), -0.36, ((0.34, 0.47), np.radians([10, 65]))
_REACH_EDGES_M = (0.40, 0.50, 0.62)
_REACHES = ("under 0.40 m", "0.40 to 0.50 m", "0.50 to 0.62 m", "over 0.62 m")
_FINGERS = ("finger_a", "finger_b")
_WORKTOP_BIT = 4
_ASTRAY_SHARE = 0.25
_UNSURE_RAD = (0.24, 0.15, 0.15, 0.24, 0.1, 0.2, 0)


def _bearing_rad(distance_m: np.ndarray, sweep: np.ndarray) -> np.ndarray:
    """From the line between the bases. Far out, the sweep skips the bearings that lie too near the cell's middle."""
    gap = np.arccos(np.minimum((BASES_APART_M / 2 - _CLEAR_OF_MIDDLE_M) / distance_m, 1))
    first = np.maximum(_FIRST_BEARING_RAD, np.arcsin(np.maximum(_LOWEST_Y_M / distance_m, -1)))
    before, after = np.maximum(-first - gap, 0), np.interp(distance_m, *_LAST_BEARING_BY_REACH) - gap
    along = sweep * (before + after) - before
    return along + np.where((along < 0) & (before > 0), -gap, gap)


class Block:
    def __init__(self, batch: Batch, surface_m: float) -> None:
        self.pose, self._surface_m = batch.joint("block").qpos, surface_m
        self.position, self.rotation = self.pose[:, :3], batch.site("block").xmat.reshape(-1, 3, 3)

    def clearance_and_tilt(self) -> tuple[np.ndarray, np.ndarray]:
        lowest_m = self.position[:, 2] - np.abs(self.rotation[:, 2]) @ HALF_SIZE_M
        return lowest_m - self._surface_m, np.degrees(np.arccos(self.rotation[:, 2, 2].clip(-1, 1)))


class BlockLift(LiftTask):
    """Attribute `right` is whether the right arm's base was the nearer to each world's block, at its start."""

    timed_joints, workspace_radius_m, upright = XTRAINER.weightless, 1.5, False

    def __init__(self, options: BlockLiftOptions, worlds: int) -> None:
        self.surface_m, self._flipped = FOAM_M * options.foam, options.flipped
        super().__init__(options, worlds, min(XTRAINER.motors[joint].free_speed_rad_s for joint in self.timed_joints))
        self.lifted = self.block = Block(self.batch, self.surface_m)
        self._tools = [self.batch.site(f"{side}_tool").xpos for side in SIDES]
        self._forces = {finger: [self.batch.sensor(f"{side}_{finger}") for side in SIDES] for finger in _FINGERS}
        self.right, self._idle_drift_rad = np.zeros(worlds, dtype=bool), np.zeros(worlds)
        self.start_rad, self._faults = np.zeros_like(self.arm.joint_rad), Faults(worlds)

    def driven(self) -> Robot:
        flipped = np.equal(XTRAINER.joints, self._flipped)
        signed, zero_rad = np.where(flipped, -1, XTRAINER.rad_per_unit), np.where(flipped, 2 * START, XTRAINER.zero_rad)
        return replace(XTRAINER, rad_per_unit=tuple(signed), zero_rad=tuple(zero_rad))

    def build_scene(self) -> mujoco.MjSpec:
        spec, shape = robot_spec(XTRAINER), mujoco.mjtGeom
        add_table(spec, centre=(BASES_APART_M / 2, 0.2), half_size=(0.8, 0.7))
        top = {"type": shape.mjGEOM_PLANE, "size": [1, 1, 1]}
        if self.surface_m:
            top = {"type": shape.mjGEOM_BOX, "pos": [BASES_APART_M / 2, 0.2, 0], "size": [0.45, 0.6, self.surface_m]}
            spec.worldbody.add_geom(name="foam", material="table", **top)
        # Fingers may brush the table. So they meet a twin of it, whose contacts are not counted against the arm.
        spec.worldbody.add_body(name="worktop").add_geom(contype=_WORKTOP_BIT, conaffinity=0, group=3, **top)
        for body in (f"{side}_{finger}" for side in SIDES for finger in _FINGERS):
            spec.add_exclude(bodyname1="world", bodyname2=body)
            spec.body(body).geoms[0].conaffinity = _WORKTOP_BIT
        spec.add_material(name="block")
        block = spec.worldbody.add_body(name="block", pos=[0.4, 0.3, 0.1])
        block.add_freejoint(name="block")
        block.add_site(name="block", group=3)
        block.add_geom(name="block", type=shape.mjGEOM_BOX, size=HALF_SIZE_M, material="block", priority=1)
        harden_contacts(spec)
        spec.geom("block").solimp[:2] = 0.95, 0.995  # Any harder, so light a thing would chatter in a tilted grip.
        return spec

    def add_sensors(self, spec: mujoco.MjSpec) -> None:
        super().add_sensors(spec)
        for body in (f"{side}_{finger}" for side in SIDES for finger in _FINGERS):
            add_force_sensor(spec, body, body, "block")

    def shape_scene(self, fields: ModelFields, draw: Draw) -> None:
        body = fields.model.body("block")
        fields["body_mass"][:, body.id] = draw["block_mass_kg"][:, 0]
        fields["body_inertia"][:, body.id] *= draw["block_mass_kg"] / body.mass
        fields["geom_friction"][:, fields.model.geom("block").id, 0] = draw["block_friction"][:, 0]

    def start(self, worlds: np.ndarray, draw: Draw) -> None:
        distance_m, side = draw["block_distance_m"], draw["block_side"][:, 0] > 0.5
        bearing = _bearing_rad(distance_m, draw["block_sweep"])
        xy = grasp.mirrored(distance_m * np.hstack([np.cos(bearing), np.sin(bearing)]), side)
        yaw_rad = np.radians(draw["block_yaw_deg"][:, 0]) * np.where(side, -1, 1)
        self.lay_block(worlds, xy, yaw_rad)
        pose = START + np.radians(draw["arm_start_deg"]) * np.isin(XTRAINER.joints, self.timed_joints)
        if self.options.disturbances:
            self._lead_astray(pose, self.seeds[worlds], xy, self.right[worlds])
        self.arm.place(worlds, XTRAINER.to_rad(pose))
        self._faults.reset(worlds)
        self.start_rad[worlds], self._idle_drift_rad[worlds] = self.arm.joint_rad[worlds], 0

    def lay_block(self, worlds: np.ndarray, xy: np.ndarray, yaw_rad: np.ndarray) -> None:
        height_m = np.full(len(xy), self.surface_m + HALF_SIZE_M[2])
        self.block.pose[worlds] = np.column_stack([xy, height_m, np.cos(yaw_rad / 2), 0 * xy, np.sin(yaw_rad / 2)])
        self.right[worlds] = xy[:, 0] > BASES_APART_M / 2
        self.begin_lift(worlds, xy)

    def _lead_astray(self, pose: np.ndarray, seeds: np.ndarray, xy: np.ndarray, right: np.ndarray) -> None:
        """For some seeds, put the working arm where a miss leaves it: near the block, askew, and perhaps closed."""
        chance, height, roll, opening, *shift = uniform(seeds, "astray", 6).T
        xy = grasp.mirrored(xy, right) + (0.08 + 0.12 * height[:, None]) * (np.column_stack(shift) - 0.5)
        xy *= np.minimum(1, (0.69 - 0.08 * height) / np.linalg.norm(xy, axis=1))[:, None]
        start_rad = np.tile(grasp.START_RAD, (len(xy), 1))
        position = np.column_stack([xy, self.surface_m + 0.045 + 0.13 * height])
        joint_rad, _ = grasp.ARM.solve(start_rad, position, grasp.tool_rotation(xy, 0 * roll, start_rad), 12)
        joint_rad[:, 5] = grasp.START_RAD[5] + 3.4 * (roll - 0.5)
        arm = as_left(np.column_stack([joint_rad, (3 * opening - 1).clip(0, 1)]), right)
        # In others, both arms have set off a little, as a learner's do when it is unsure which is nearer.
        unsure = (2 * uniform(seeds, "unsure", pose.shape[1]) - 1) * np.tile(_UNSURE_RAD, len(SIDES))
        pose += unsure * (chance > 1 - _ASTRAY_SHARE)[:, None]
        rows = np.flatnonzero(chance < _ASTRAY_SHARE)
        pose.reshape(len(pose), len(SIDES), -1)[rows, right[rows].astype(int)] = arm[rows]

    def working(self) -> np.ndarray:
        """A mask of the nearer arm's joints, shaped (worlds, joints)."""
        return np.repeat(np.column_stack([~self.right, self.right]), len(XTRAINER.joints) // 2, axis=1)

    def tool_position(self) -> np.ndarray:
        return np.where(self.right[:, None], self._tools[1], self._tools[0])

    def working_arm(self) -> np.ndarray:
        """Its true pose, as if it were the left one."""
        return as_left(XTRAINER.from_rad(self.arm.joint_rad)[self.working()].reshape(self.worlds, -1), self.right)

    def as_action(self, working_arm: np.ndarray) -> np.ndarray:
        """The action that takes it to such a pose, and holds the other arm where it began."""
        either = XTRAINER.to_rad(np.tile(as_left(working_arm, self.right), len(SIDES)))
        return self.arm.as_read(np.where(self.working(), either, self.start_rad))

    def disturb(self, worlds: np.ndarray, command: np.ndarray) -> np.ndarray:
        block_m = grasp.mirrored(self.block.position, self.right)
        self.shoved[:], astray = self._faults.apply(
            self.seeds, self.control_step, self.working_arm(), block_m, self.held()
        )
        return np.where(self.shoved[:, None] & self.working(), self.as_action(astray), command)

    def grip_forces(self) -> dict[str, np.ndarray]:
        """Of whichever hand presses harder on the block."""
        left, right = np.linalg.norm([*self._forces.values()], axis=3).min(axis=0)
        return {finger: np.where((right > left)[:, None], pair[1], pair[0]) for finger, pair in self._forces.items()}

    def judge(self, stepped: np.ndarray) -> np.ndarray:
        drift_rad = np.abs(self.arm.joint_rad - self.start_rad) * ~self.working()
        np.maximum(self._idle_drift_rad, drift_rad[:, self._timed].max(axis=1), out=self._idle_drift_rad)
        return super().judge(stepped)

    def environment_state(self) -> np.ndarray:
        block = self.block
        ways = (block.position - tool for tool in self._tools)
        columns = (block.position, block.rotation[:, :, 0], *ways, self.arm.speed_rad_s, self.held())
        return np.column_stack(columns).astype(np.float32)

    def reward_terms(self) -> dict[str, np.ndarray]:
        return self.lift_rewards(np.linalg.norm(self.block.position - self.tool_position(), axis=1))

    def evidence(self) -> dict[str, np.ndarray]:
        return {"block_pose": self.block.pose, **super().evidence()}

    def metrics(self) -> dict[str, np.ndarray]:
        return {"idle_drift_deg": np.degrees(self._idle_drift_rad), **super().metrics()}

    def groups(self) -> dict[str, np.ndarray]:
        band = np.digitize(np.linalg.norm(grasp.mirrored(self._start_xy, self.right), axis=1), _REACH_EDGES_M)
        cells = np.array([[f"{side}, {reach}" for reach in _REACHES] for side in SIDES])
        return {"arm": np.array(SIDES)[self.right.astype(int)], "arm_and_reach": cells[self.right.astype(int), band]}
