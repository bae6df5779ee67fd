"""The scene, starts and measurements of `cup_pour`, and of its three skills."""

import mujoco
import numpy as np

from lerobot_bottle.cartesian import to_matrix, turn_between
from lerobot_bottle.robots.panda import PANDA
from lerobot_bottle.sim.contacts import add_depth_sensor, add_force_sensor, every_substep, opposed
from lerobot_bottle.sim.model import ModelFields, robot_spec
from lerobot_bottle.sim.noise import uniform
from lerobot_bottle.sim.randomization import Draw
from lerobot_bottle.sim.tool import ToolDrive, aimed
from lerobot_bottle.tasks.cup_pour import CupPourOptions, rewards
from lerobot_bottle.tasks.cup_pour.beads import Beads
from lerobot_bottle.tasks.cup_pour.liquid import Liquid
from lerobot_bottle.tasks.cup_pour.upsets import Upsets
from lerobot_bottle.tasks.cup_pour.vessels import CUP, VESSEL, Pots, rim_point
from lerobot_bottle.tasks.cup_pour.views import FULL, LIFT, LIFTED_M, POUR, REACH, Seen
from lerobot_bottle.tasks.handovers import Handovers
from lerobot_bottle.tasks.scripting import ramp
from lerobot_bottle.tasks.table import add_table, harden_contacts
from lerobot_bottle.tasks.task import Outcome, Task

MIN_IN_VESSEL, SETTLING_S = 0.9, 1.0

_YAW_RAD = np.radians(70)
GRASP_AXES = aimed(np.array([_YAW_RAD]), np.radians([24]))[0]
"""The hand comes from the robot's right, and pours by pitching on forwards."""

_AHEAD = np.array([np.cos(_YAW_RAD), np.sin(_YAW_RAD), 0])
_CUP_XY_M, _VESSEL_XY_M, _TOOL_START_M = (0.48, -0.15), (0.48, 0.25), (0.42, -0.33, 0.2)
_GRASP_ABOVE_CENTRE_M, _GRASP_SHORT_M = 0.015, 0.007  # Any deeper, the palm would meet the cup.
_KNOCKED_RAD, _EMPTYING_RAD, _SKILL_SETTLING_S = np.radians(45), np.radians(94), 0.15
_FINGERS, _PADS = ("left_finger", "right_finger"), ("left_tip", "right_tip")
_DEPTHS = {"arm_table": ("base", "world"), "arm_arm": ("base", "base")}


class CupPour(Task):
    options: CupPourOptions
    drive: ToolDrive

    def __init__(self, options: CupPourOptions, worlds: int) -> None:
        self._kind: type[Liquid | Beads] = Beads if options.contents == "beads" else Liquid
        super().__init__(options, worlds)
        batch, tool = self.batch, self.batch.site("tool")
        self.cup, self.vessel = Pots(batch, CUP), Pots(batch, VESSEL)
        self.contents = self._kind(batch, self.cup, self.vessel, self.draw, 1 / self.info.fps)
        self.tool_position, self.tool_rotation = tool.xpos, tool.xmat.reshape(worlds, 3, 3)
        self._tool_velocity, self._forces = (
            batch.sensor("tool_velocity"),
            (batch.sensor(_FINGERS[0]), batch.sensor(_FINGERS[1])),
        )
        self._depths = [every_substep(batch, name) for name in _DEPTHS]
        self._depths_now = [batch.sensor(name)[:, 0] for name in _DEPTHS]
        self._handovers = Handovers(options.handovers, self) if options.handovers else None
        self._upsets, self._settled_steps = Upsets(worlds), np.zeros(worlds, dtype=int)
        self._start_xy, self._seen = np.zeros((worlds, 2)), Seen(np.zeros((worlds, 0)))

    def build_scene(self) -> mujoco.MjSpec:
        spec = robot_spec(PANDA)
        add_table(spec, centre=(0.35, 0), half_size=(0.55, 0.7))
        spec.geom("table").friction[0] = 0.1  # The greater of two frictions counts, which is then the pot's.
        for pot in (CUP, VESSEL):
            pot.add_to(spec, holds_beads=self._kind is Beads)
        self._kind.add_to(spec)
        harden_contacts(spec)
        for pad in map(spec.geom, _PADS):  # Rubber resists a twist, and gives a little.
            pad.condim, pad.solimp[:2], pad.priority = 4, (0.95, 0.995), 1
        return spec

    def add_sensors(self, spec: mujoco.MjSpec) -> None:
        for name, trees in _DEPTHS.items():
            add_depth_sensor(spec, name, self.info.substeps, *trees)
        for finger in _FINGERS:
            add_force_sensor(spec, finger, finger, CUP.name)
        site = {"objtype": mujoco.mjtObj.mjOBJ_SITE, "objname": "tool"}
        spec.add_sensor(name="tool_velocity", type=mujoco.mjtSensor.mjSENS_FRAMELINVEL, **site)

    def shape_scene(self, fields: ModelFields, draw: Draw) -> None:
        model = fields.model
        fields["body_mass"][:, model.body(CUP.name).id] = draw["cup_mass_kg"][:, 0]
        for geom, name in {CUP.name: "cup_friction", **dict.fromkeys(_PADS, "pad_friction")}.items():
            fields["geom_friction"][:, model.geom(geom).id, 0] = draw[name][:, 0]
        self._kind.shape(fields, draw)
        cup = model.body(CUP.name).id
        fields["body_inertia"][:, cup] *= fields["body_mass"][:, cup, None] / CUP.mass_kg

    def start(self, worlds: np.ndarray, draw: Draw) -> None:
        self.cup.stand(worlds, _CUP_XY_M + draw["cup_shift_m"])
        self.vessel.stand(worlds, _VESSEL_XY_M + draw["vessel_shift_m"])
        position, opening = _TOOL_START_M + draw["tool_shift_m"], np.ones(len(worlds))
        rotation = to_matrix(np.radians(draw["tool_turn_deg"])) @ GRASP_AXES
        if self.options.task in (LIFT, POUR):
            if self.options.task == POUR:
                self.cup.position[worlds, 2] += LIFTED_M + 0.01
                opening *= (CUP.radius_m - 1e-4) / PANDA.high_rad[-1]
            position, rotation[:] = self._grasp_point(self.cup.position[worlds], np.eye(3)[2]), GRASP_AXES
        elif self.options.task == REACH and self.options.disturbances:
            # As after a slip: over the cup or before it, perhaps with closed jaws.
            chance, height, back, aside, closed = uniform(self.seeds[worlds], "astray", 5).T
            shift = (0.1 * back + 0.08 * (height < 0.5))[:, None] * -_AHEAD + 0.06 * (
                aside[:, None] - 0.5
            ) * GRASP_AXES[:, 0]
            astray = self.cup.position[worlds] + shift + (0.02 + 0.14 * height)[:, None] * (0, 0, 1)
            position[chance < 0.5], opening[chance < 0.5] = astray[chance < 0.5], (2 * closed).clip(0, 1)[chance < 0.5]
        joint_rad, _ = self.drive.solve(position, rotation)
        self.arm.place(worlds, PANDA.to_rad(np.column_stack([joint_rad, opening])))
        if self._handovers:
            self.qpos[worlds], self.batch.bind("qvel")[worlds] = self._handovers.drawn(self.seeds[worlds])
        self.contents.reset(worlds)
        self._upsets.reset(worlds, self.seeds[worlds])
        self._start_xy[worlds], self._settled_steps[worlds] = self.cup.position[worlds, :2], 0

    def reset(self, seeds: np.ndarray, worlds: np.ndarray | None = None) -> None:
        super().reset(seeds, worlds)
        self._look()

    def bad_start(self) -> np.ndarray:
        return np.minimum(*self._depths_now) < -1e-6

    @staticmethod
    def _grasp_point(position: np.ndarray, axis: np.ndarray) -> np.ndarray:
        return position + _GRASP_ABOVE_CENTRE_M * axis - _GRASP_SHORT_M * _AHEAD

    def spout(self) -> np.ndarray:
        """The point of the rim over which the cup is to pour."""
        return rim_point(self.cup.position, self.cup.axis, self.tool_rotation[:, :, 2])

    def _look(self) -> None:
        cup, (in_cup, in_vessel, spilled) = self.cup, self.contents.shares.T
        to_grasp = self._grasp_point(cup.position, cup.axis) - self.tool_position
        # The stream carries on a little, and an upright cup must pass over the vessel's rim.
        above_m = VESSEL.height_m / 2 + 0.03 + 0.11 * cup.axis[:, 2].clip(0) ** 2
        to_aim = self.vessel.position - 0.028 * _AHEAD + above_m[:, None] * (0, 0, 1) - self.spout()
        hand = (to_grasp, np.tanh(to_grasp / 0.025), turn_between(self.tool_rotation, GRASP_AXES), self._tool_velocity)
        # With this, the feedback that a learner finds for carrying the cup level also tilts it over the vessel.
        wanted_rad = rewards.POURED_RAD * ramp(np.linalg.norm(to_aim, axis=1), 0.065, 0.025)
        aim = (to_aim, np.tanh(to_aim / 0.03), wanted_rad - np.arctan2(cup.axis @ _AHEAD, cup.axis[:, 2]))
        pour = (cup.axis, cup.velocity, *aim, cup.clearance_m(), opposed(*self._forces))
        contents = (in_cup * self.draw["fill"][:, 0], in_vessel, spilled)
        self._seen = Seen(np.column_stack([*hand, *pour, *contents]).astype(np.float32))

    def environment_state(self) -> np.ndarray:
        return self._seen.values

    def disturb(self, worlds: np.ndarray, command: np.ndarray) -> np.ndarray:
        if self.options.task in (FULL, REACH):
            self.shoved[:], slide_m, angle_rad = self._upsets.apply(command, self.control_step, self._seen)
            speed = np.sqrt(2 * 9.81 * self.draw["cup_friction"][:, 0] * slide_m) * self.running
            bearing = _YAW_RAD + angle_rad
            pushed = speed[:, None] * np.column_stack([np.cos(bearing), np.sin(bearing)])
            np.copyto(self.cup.velocity[:, :2], pushed, where=speed[:, None] > 0)
        return command

    def judge(self, stepped: np.ndarray) -> np.ndarray:
        self.contents.update(stepped)
        self._look()
        seen, skill = self._seen, self.options.task
        pours = skill in (FULL, POUR)
        good = seen.held & (self.contents.shares[:, 1] >= MIN_IN_VESSEL) if pours else seen.done(skill)
        if skill == POUR:  # It must empty the cup, and not stop at the nine tenths that the task asks for.
            good &= seen.tilt_rad > _EMPTYING_RAD
        np.copyto(self._settled_steps, (self._settled_steps + 1) * good, where=stepped)
        outcome = np.zeros(self.worlds, dtype=np.int64)
        # A later line overrules an earlier one.
        outcome[self._settled_steps > (SETTLING_S if pours else _SKILL_SETTLING_S) * self.info.fps] = Outcome.SUCCESS
        outcome[self.contents.shares[:, 2] > 1 - MIN_IN_VESSEL] = Outcome.SPILLED
        let_go = ~seen.held & (seen.tilt_rad > _KNOCKED_RAD)
        outcome[let_go & (self.cup.velocity[:, 2] < -0.3) & (seen["cup_clearance"] > 0.02)] = Outcome.DROPPED
        outcome[let_go & (seen["cup_clearance"] < 0.005) | (self.vessel.tilt_rad() > _KNOCKED_RAD)] = Outcome.TOPPLED
        outcome[self._arm_overlap_m() > 0] = Outcome.CONTACT
        return outcome

    def _arm_overlap_m(self) -> np.ndarray:
        return -np.minimum(*self._depths).min(axis=1)

    def reward_terms(self) -> dict[str, np.ndarray]:
        options = self.options
        early = 1 - self.iteration / options.gate_iteration if options.gate_iteration else None
        held = self._seen.held & (options.task != REACH)  # Or reaching would learn to grab.
        return rewards.terms(
            self._seen, held, GRASP_AXES, self.target / options.command_limits[1], options.reward, early
        )

    def shown(self) -> np.ndarray:
        return np.hstack([self.qpos, self.contents.shown()])

    def evidence(self) -> dict[str, np.ndarray]:
        poses = {"cup_pose": self.cup.pose, "vessel_pose": self.vessel.pose, "contents": self.contents.shares}
        forces = {f"{finger}_force_n": force for finger, force in zip(_FINGERS, self._forces, strict=True)}
        return {**poses, **forces, "arm_overlap_m": self._arm_overlap_m()}

    def metrics(self) -> dict[str, np.ndarray]:
        return {
            **dict(zip(("in_cup", "in_vessel", "spilled"), self.contents.shares.T.copy(), strict=True)),
            "duration_s": self.control_step / self.info.fps,
            **dict(zip(("start_x_m", "start_y_m"), self._start_xy.T.copy(), strict=True)),
        }

    def groups(self) -> dict[str, np.ndarray]:
        bands = {"fill": ("fill", [0.55], ["low", "high"]), "reach": ("cup_shift_m", [0.0], ["near", "far"])}
        return self.banded(bands) | ({"upset": self._upsets.labels()} if self.options.disturbances else {})
