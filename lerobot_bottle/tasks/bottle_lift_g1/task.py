"""The scene of `bottle_lift_g1`, its full task, and the two stages as tasks of their own."""

import mujoco
import numpy as np

from lerobot_bottle.robots.g1 import ARM, FINGERS, G1, SERVOS
from lerobot_bottle.robots.robot import Robot
from lerobot_bottle.sim.contacts import add_force_sensor
from lerobot_bottle.sim.randomization import Draw
from lerobot_bottle.tasks.bottle import add_bottle
from lerobot_bottle.tasks.bottle_lift_g1 import BottleLiftG1Options, views
from lerobot_bottle.tasks.bottle_lift_g1.model import g1_spec
from lerobot_bottle.tasks.bottle_lift_g1.sequence import (
    BEGINS,
    HOME_RAD,
    INGRESS_ROLL_RAD,
    Gate,
    Sequence,
    hand_pose,
)
from lerobot_bottle.tasks.bottle_task import BottleTask
from lerobot_bottle.tasks.handovers import Handovers
from lerobot_bottle.tasks.lift import MAX_TILT_DEG
from lerobot_bottle.tasks.reward import gate
from lerobot_bottle.tasks.table import add_table, harden_contacts
from lerobot_bottle.tasks.task import Outcome

MAX_DISTURBANCE_M = 0.002

_INGRESS_DONE_M, _INGRESS_DONE_RAD = 0.03, 0.03
_FIRM_N = 10.0  # The script reaches it. Asking for more squeezes a slippery bottle out.
_TREES = {**{finger: finger for finger in FINGERS}, "thumb": "thumb_yaw", "hand": "hand"}


class Full(BottleTask):
    """Plain targets for every driven joint. The stages' milestones are measured, whoever acts."""

    timed_joints, workspace_radius_m = ARM, 0.8

    def __init__(self, options: BottleLiftG1Options, worlds: int) -> None:
        self.whole, self.waypoint_m = G1[options.hand], options.waypoint_m
        super().__init__(options, worlds, min(SERVOS[joint].free_speed_rad_s for joint in ARM))
        grip = self.batch.site("grip")
        self._grip_position, self._grip_rotation = grip.xpos, grip.xmat.reshape(worlds, 3, 3)
        self._grip_velocity = self.batch.sensor("grip_velocity")
        self._forces = {name: self.batch.sensor(f"{name}_force") for name in _TREES}
        self._gate = Gate(worlds, options.waypoint_m)
        self.at_gate, self.inside, self.disturbed = np.zeros((3, worlds), dtype=bool)

    def driven(self) -> Robot:
        return self.whole

    def build_scene(self) -> mujoco.MjSpec:
        spec = g1_spec(self.whole)
        add_table(spec, centre=(0.52, -0.05), half_size=(0.35, 0.55))
        add_bottle(spec)
        harden_contacts(spec)
        return spec

    def add_sensors(self, spec: mujoco.MjSpec) -> None:
        super().add_sensors(spec)
        for name, tree in _TREES.items():
            add_force_sensor(spec, f"{name}_force", tree, "bottle")
        site = {"objtype": mujoco.mjtObj.mjOBJ_SITE, "objname": "grip"}
        spec.add_sensor(name="grip_velocity", type=mujoco.mjtSensor.mjSENS_FRAMELINVEL, **site)

    def start(self, worlds: np.ndarray, draw: Draw) -> None:
        self.stand_bottle(worlds, views.BOTTLE_XY_M + draw["bottle_shift_m"])
        self.place_arm(worlds, HOME_RAD + np.pad(draw["arm_start_rad"], ((0, 0), (0, 3))))
        self.at_gate[worlds] = self.inside[worlds] = self.disturbed[worlds] = self._gate.rested_steps[worlds] = 0

    def place_arm(self, worlds: np.ndarray, arm_rad: np.ndarray) -> None:
        """With the hand open, where every linked joint is at zero."""
        self.arm.place(worlds, np.hstack([arm_rad, np.tile(hand_pose(self.whole.joints, "open"), (len(worlds), 1))]))

    def grip_forces(self) -> dict[str, np.ndarray]:
        fingers = np.sum([self._forces[finger] for finger in FINGERS], axis=0)
        return {"fingers": fingers, "thumb_and_palm": self._forces["hand"] - fingers}

    def shove_reach(self) -> np.ndarray:
        reach = np.zeros(len(self.whole.joints))
        reach[:4] = 0.06
        return np.tile(reach, (self.worlds, 1))

    def scene(self) -> views.Scene:
        bottle, rotation, forces = self.bottle, self._grip_rotation, self._forces
        palm = self.grip_forces()["thumb_and_palm"] - forces["thumb"]
        presses = np.linalg.norm([*(forces[part] for part in views.PARTS[:-1]), palm], axis=2).T
        grip = (self._grip_position, self._grip_velocity, rotation[:, :, 0], rotation[:, :, 2])
        values = np.hstack([bottle.foot(), bottle.axis(), bottle.velocity, *grip, presses, self.arm.speed_rad_s])
        return views.Scene(self.arm.as_read(self.arm.joint_rad), values.astype(np.float32))

    def environment_state(self) -> np.ndarray:
        return self.scene().values

    def judge(self, stepped: np.ndarray) -> np.ndarray:
        if (stepped & ~self.inside).any():
            scene = self.scene()
            self.disturbed |= stepped & ~self.inside & (self.displacement_m() >= MAX_DISTURBANCE_M)
            self.at_gate |= stepped & self._gate.passed(scene) & ~self.disturbed
            rolled = np.abs(scene.joint_rad[:, ARM.index("wrist_roll")] - INGRESS_ROLL_RAD) < _INGRESS_DONE_RAD
            self.inside |= stepped & rolled & (np.linalg.norm(scene.to_waypoint(0), axis=1) < _INGRESS_DONE_M)
        return super().judge(stepped)

    def reward_terms(self) -> dict[str, np.ndarray]:
        squeeze_n = np.linalg.norm([*self.grip_forces().values()], axis=2).min(axis=0) * self.held()
        return {
            "loose": 1 - np.tanh(squeeze_n / _FIRM_N),
            "tilt": np.tanh(self.bottle.clearance_and_tilt()[1] / MAX_TILT_DEG),
            "slip": np.tanh(np.abs(self.scene().to_waypoint(0)[:, 2]) / 0.02),
        }

    def metrics(self) -> dict[str, np.ndarray]:
        milestones = {
            "outer_gate_reached": self.at_gate,
            "disturbed_before_stage_2": self.disturbed,
            "ingress_completed": self.inside,
            "strict_lift": self.outcome == Outcome.SUCCESS,
            "out_of_workspace": self.outcome == Outcome.OUT_OF_WORKSPACE,
            "timeout": self.outcome == Outcome.TIMEOUT,
        }
        measured = {name: values.astype(float) for name, values in milestones.items()}
        return measured | super().metrics() | {"final_tilt_deg": self.bottle.clearance_and_tilt()[1]}

    def groups(self) -> dict[str, np.ndarray]:
        return self.banded(
            {
                "reach": ("bottle_shift_m", [0], ["near", "far"]),
                "mass": ("bottle_mass_kg", [0.35], ["light", "heavy"]),
                "friction": ("bottle_friction", [0.7], ["slippery", "grippy"]),
            }
        )


class Approach(Full):
    """Stage 1: the shoulder and elbow, with the wrist at zero and the hand open."""

    def agent_pos(self) -> np.ndarray:
        return super().agent_pos()[:, :4]

    def environment_state(self) -> np.ndarray:
        return views.approach_view(self.scene(), self.waypoint_m)[1]

    def all_targets(self, action: np.ndarray) -> np.ndarray:
        rest = np.concatenate([np.zeros(3), hand_pose(self.whole.joints, "open")])
        return np.hstack([action, np.tile(rest, (self.worlds, 1))])

    def judge(self, stepped: np.ndarray) -> np.ndarray:
        outcome = super().judge(stepped)
        going = outcome == Outcome.RUNNING
        outcome[going & self.at_gate], outcome[going & self.disturbed] = Outcome.SUCCESS, Outcome.DISTURBED
        return outcome

    def reward_terms(self) -> dict[str, np.ndarray]:
        scene = self.scene()
        distance_m = np.linalg.norm(scene.to_waypoint(self.waypoint_m), axis=1)
        return {
            "near": 1 - np.tanh(distance_m / 0.15),
            "there": gate(distance_m, 0.02),
            "posture": gate(np.arccos(scene["grip_up"][:, 2].clip(-1, 1)), 0.4),
            "rest": gate(distance_m, 0.03) * gate(np.linalg.norm(scene["grip_velocity"], axis=1), 0.1),
        }

    def metrics(self) -> dict[str, np.ndarray]:
        kept = ("displacement_m", "duration_s", "start_x_m", "start_y_m")
        measured = {name: values for name, values in super().metrics().items() if name in kept}
        return measured | {"waypoint_error_m": np.linalg.norm(self.scene().to_waypoint(self.waypoint_m), axis=1)}


class Grasp(Full):
    """Stage 2, always from its first phase. The script moves the arm, and actions are added to its hand targets."""

    def __init__(self, options: BottleLiftG1Options, worlds: int) -> None:
        super().__init__(options, worlds)
        self.sequence = Sequence(self.whole, worlds, options.waypoint_m)
        self._handovers = Handovers(options.handovers, self) if options.handovers else None

    def start(self, worlds: np.ndarray, draw: Draw) -> None:
        super().start(worlds, draw)
        if self._handovers:
            qpos, qvel = self._handovers.drawn(self.seeds[worlds])
            self.stand_bottle(worlds, qpos[:, -7:-5])
        point = np.pad(self._start_xy[worlds], ((0, 0), (0, 1)), constant_values=views.GRASP_HEIGHT_M)
        self.sequence.plan(worlds, point, clock=BEGINS[views.PHASES[0]])
        self.place_arm(worlds, self.sequence.targets()[worlds, : len(ARM)])
        if self._handovers:
            self.qpos[worlds, :-7], self.batch.bind("qvel")[worlds, :-6] = qpos[:, :-7], qvel[:, :-6]
        self.at_gate[worlds] = self.inside[worlds] = True

    def agent_pos(self) -> np.ndarray:
        return super().agent_pos()[:, len(ARM) :]

    def environment_state(self) -> np.ndarray:
        return self.sequence.grasp_view(self.scene())[1]

    def all_targets(self, action: np.ndarray) -> np.ndarray:
        return np.hstack([self.sequence.targets()[:, : len(ARM)], action])

    def judge(self, stepped: np.ndarray) -> np.ndarray:
        self.sequence.clock += stepped
        return super().judge(stepped)

    def reward_terms(self) -> dict[str, np.ndarray]:
        terms = super().reward_terms()
        return terms | {"loose": terms["loose"] * self.sequence.progress("squeeze")[:, 0]}


class Expert:
    """The whole sequence with a scripted approach, or the part of it that a stage's actions stand for."""

    def __init__(self, task: Full) -> None:
        self._task, self._sequence = task, Sequence(task.whole, task.worlds, task.waypoint_m)

    def reset(self, worlds: np.ndarray | slice = slice(None)) -> None:
        self._sequence.reset(worlds)

    def act(self) -> np.ndarray:
        task, sequence = self._task, self._sequence
        if isinstance(task, Grasp):
            return task.sequence.targets()[:, len(ARM) :]
        if isinstance(task, Approach):
            return sequence.scripted_approach(task.scene()).astype(np.float32)
        return sequence.act(task.scene())
