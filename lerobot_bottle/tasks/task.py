"""A task: one batch of worlds that envs, experts, datasets and evaluation all look at."""

from __future__ import annotations

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import mujoco
import numpy as np
from mjbatch import Batch

from lerobot_bottle.errors import UserError
from lerobot_bottle.robots.robot import Robot
from lerobot_bottle.sim import background
from lerobot_bottle.sim.arm import Arm
from lerobot_bottle.sim.model import ModelFields, draw_meshes, physics_model, stop_profiler
from lerobot_bottle.sim.randomization import Draw
from lerobot_bottle.sim.tool import ToolDrive
from lerobot_bottle.tasks.options import BACKENDS, TaskOptions
from lerobot_bottle.workers import cores

if TYPE_CHECKING:
    from lerobot_bottle.sim.cameras import Cameras


class Outcome(IntEnum):
    RUNNING = 0
    SUCCESS = 1
    TIMEOUT = 2
    TOPPLED = 3
    DROPPED = 4
    OUT_OF_WORKSPACE = 5
    CONTACT = 6
    PENETRATION = 7
    OVERSPEED = 8
    RESET_ERROR = 9
    NON_FINITE = 10
    DISTURBED = 11
    LOST = 12
    IK_FAILURE = 13
    SPILLED = 14

    @property
    def label(self) -> str:
        return self.name.lower()


class Script(Protocol):
    """A task's scripted expert, which gives whole commands and never a residual."""

    def reset(self, worlds: np.ndarray | slice = slice(None)) -> None:
        """Forget the last episodes of these worlds, which have just been reset."""

    def act(self) -> np.ndarray: ...


class Task(ABC):
    """Arrays have a row per world. A world whose episode has ended stands still until it is reset.

    Attributes:
        draw: Every range's value in each world's episode.
        shoved: Whether a disturbance acted during the last step.
        target: The commands that the last step's actions stood for, before any disturbance.
        iteration: How many rollouts a learner has played, for a reward that changes with them.
        drive: The Cartesian controller, if actions are steps of the tool.
    """

    def __init__(self, options: TaskOptions, worlds: int) -> None:
        self.options, self.info, self.worlds = options, options.info, worlds
        self.max_steps, self.iteration = self.info.max_steps, 0
        self.randomization = options.make_randomization()
        spec = self.build_scene()
        spec.option.timestep = 1 / (self.info.fps * self.info.substeps)
        self.add_sensors(spec)
        self.batch: Batch = pkgutil.resolve_name(BACKENDS[options.backend])(physics_model(spec), worlds, cores())
        stop_profiler()
        self.arm = Arm(self.batch, self.driven())
        controller = self.info.controller
        self.drive = ToolDrive(self.batch, self.arm, controller, self.info.substeps) if controller else None
        self.qpos = self.batch.bind("qpos")
        self.seeds = np.zeros(worlds, dtype=np.int64)
        self.draw = self.randomization.draw(self.seeds)
        self.control_step = np.zeros(worlds, dtype=np.int64)
        self.outcome = np.full(worlds, Outcome.TIMEOUT, dtype=np.int64)
        self.shoved = np.zeros(worlds, dtype=bool)
        self.target = np.zeros((worlds, len(self.info.actions)), dtype=np.float32)
        self._time = self.batch.bind("time").reshape(worlds)
        self._bad_start = np.zeros(worlds, dtype=bool)

    @abstractmethod
    def build_scene(self) -> mujoco.MjSpec:
        """The nominal scene, without cameras."""

    @abstractmethod
    def shape_scene(self, fields: ModelFields, draw: Draw) -> None:
        """Set the model fields that differ by episode, for physics and cameras alike."""

    @abstractmethod
    def start(self, worlds: np.ndarray, draw: Draw) -> None:
        """Place the arm and the objects, and forget the last episode."""

    @abstractmethod
    def judge(self, stepped: np.ndarray) -> np.ndarray:
        """Advance the timers where the mask `stepped` is set, and give each world's `Outcome`."""

    @abstractmethod
    def environment_state(self) -> np.ndarray:
        """The privileged observations that `TaskInfo.environment_state` names."""

    @abstractmethod
    def metrics(self) -> dict[str, np.ndarray]:
        """Figures about each world's episode so far. `start_x_m` and `start_y_m` place it on a map of the table."""

    def add_sensors(self, spec: mujoco.MjSpec) -> None:  # noqa: B027
        """To the scene that is simulated."""

    def bad_start(self) -> np.ndarray:
        """Which worlds are in a state that no episode may start from."""
        return np.zeros(self.worlds, dtype=bool)

    def evidence(self) -> dict[str, np.ndarray]:
        """The last step's raw measurements, from which success can be judged again without this code."""
        return {}

    def groups(self) -> dict[str, np.ndarray]:
        """For each axis that results are broken down by, the label of each world's episode."""
        return {}

    def banded(self, bands: dict[str, tuple[str, list[float], list[str]]]) -> dict[str, np.ndarray]:
        """Groups from each axis's range, the edges between its bands, and their labels."""
        return {
            axis: np.array(labels)[np.digitize(self.draw[name][:, 0], edges)]
            for axis, (name, edges, labels) in bands.items()
        }

    def reward_terms(self) -> dict[str, np.ndarray]:
        """How good each world's present state is, by each of the task's own terms in `TaskInfo.rewards`."""
        return {}

    def shove_reach(self) -> np.ndarray:
        """The strongest disturbance that each joint may get now, in stall torques: (worlds, joints)."""
        return np.ones_like(self.arm.joint_rad)

    def disturb(self, worlds: np.ndarray, command: np.ndarray) -> np.ndarray:
        """Upset some of `worlds` in this step, and mark them in `shoved`. Returns the commands that are carried out."""
        reach = self.shove_reach()[worlds]
        self.shoved[worlds] = self.arm.shove(worlds, self.seeds[worlds], self.control_step[worlds], reach)
        return command

    def shown(self) -> np.ndarray:
        """All that changes in a picture: `qpos`, and then any values that `shape_scene` gets in `draw[SHOWN]`."""
        return self.qpos

    @property
    def running(self) -> np.ndarray:
        return np.logical_not(self.outcome)

    def driven(self) -> Robot:
        """The robot with every joint that has a motor. `TaskInfo.robot` has those that actions are for."""
        return self.info.robot

    def all_targets(self, action: np.ndarray) -> np.ndarray:
        """The absolute targets for every driven joint, given those that the action stands for."""
        return action

    def marks(self, seen: np.ndarray, evidence: dict[str, np.ndarray]) -> list[tuple[str, float, float, float]]:
        """Squares for videos to draw on the first camera's view: colour, centre and size, in half-heights of it.

        `seen` is one step's environment state, and `evidence` what the step before it left.
        """
        return []

    def make_script(self) -> Script:
        return pkgutil.resolve_name(self.info.expert)(self)

    @cached_property
    def _script(self) -> Script:
        return self.make_script()

    def agent_pos(self) -> np.ndarray:
        return self.drive.state() if self.drive else self.arm.as_read(self.arm.joint_rad)

    def resting_action(self) -> np.ndarray:
        """The action that keeps the robot where it is now."""
        action = np.zeros_like(self.target)
        if self.options.action_kind == "absolute":
            action[:] = self.agent_pos()
        elif self.drive and not self.options.residual:
            action[:, -1] = self.arm.as_read(self.arm.joint_rad)[:, -1].clip(0, 1)
        return action

    def reset(self, seeds: np.ndarray, worlds: np.ndarray | None = None) -> None:
        """Start an episode per seed, in `worlds` (ascending), or else in the first worlds with the others idle."""
        script = self._script if self.options.residual else None  # Made first, so that what it binds is filled in.
        if worlds is None:
            worlds = np.arange(len(seeds))
            self.outcome[:] = Outcome.TIMEOUT
        self.seeds[worlds], self.control_step[worlds], self.shoved[worlds] = seeds, 0, False
        draw = self.randomization.draw(seeds)
        for name, values in draw.items():
            self.draw[name][worlds] = values
        fields = ModelFields(self.batch.model, len(worlds))
        self.shape_scene(fields, draw)
        self.arm.randomize(worlds, draw, fields)
        for name, values in fields.items():
            self.batch.expand(name)[worlds] = values
        self.batch.set_const(worlds)
        self.batch.reset(worlds)
        self.start(worlds, draw)
        self.batch.forward(worlds)
        if self.drive:
            self.drive.reset(worlds)
        self._bad_start[worlds] = self.bad_start()[worlds]
        self.outcome[worlds] = Outcome.RUNNING
        if script:
            script.reset(worlds)

    def step(self, action: Any) -> None:
        """One control step of the running worlds. `action` has a row of `TaskInfo.actions` for every world."""
        action = self._checked(action)
        stepped = self.running
        (worlds,) = stepped.nonzero()
        if not len(worlds):
            return
        if self.options.residual:
            action = self._script.act() + action.clip(*self.options.action_limits).astype(np.float32)
        self.target[:], steps = action, self.control_step[worlds]
        if self.options.disturbances:
            action = self.disturb(worlds, action.copy())
        if self.drive:
            self.drive.step(worlds, action[worlds], steps)
        else:
            self.arm.command(worlds, self.all_targets(action).take(worlds, 0), steps)
            self.batch.step(worlds, nstep=self.info.substeps)
        self.control_step[worlds] = steps + 1
        outcome = self.judge(stepped)
        if self.drive:
            outcome[self.drive.controller.lost] = Outcome.IK_FAILURE
        late = self.control_step >= self.max_steps
        # MuJoCo answers a non-finite state by restarting the world, which sets its clock back.
        restarted = ~(self._time * self.info.fps > self.control_step - 1e-6)
        if np.count_nonzero(late | restarted | self._bad_start):
            outcome[late & (outcome == Outcome.RUNNING)] = Outcome.TIMEOUT
            outcome[restarted], outcome[self._bad_start] = Outcome.NON_FINITE, Outcome.RESET_ERROR
        self.outcome[worlds] = outcome[worlds]

    def _checked(self, action: Any) -> np.ndarray:
        action = np.asarray(action, dtype=np.float32)
        if action.shape == self.target.shape and np.count_nonzero(np.isfinite(action)) == action.size:
            return action
        names = list(self.info.actions)
        if action.shape != (self.worlds, len(names)):
            raise UserError(
                f"Expected {self.worlds} action(s) of {len(names)} values ({', '.join(names)}), "
                f"but got the shape {action.shape}."
            )
        bad = ~np.isfinite(action) & self.running[:, None]
        if bad.any():
            world, joint = np.argwhere(bad)[0]
            raise UserError(
                f"The action for {names[joint]} in world {world} is {action[world, joint]}. "
                f"Valid: a finite target for each of {', '.join(names)}."
            )
        return action

    def drawn_scene(self) -> mujoco.MjSpec:
        spec = self.build_scene()
        for name, camera in {**self.info.cameras, "overview": self.info.overview}.items():
            forward = np.subtract(camera.look_at, camera.position)
            right = np.cross(forward, camera.up)
            axes = [*right, *np.cross(right, forward)]
            spec.body(camera.body).add_camera(name=name, pos=camera.position, xyaxes=axes, fovy=camera.fovy_deg)
        if self.options.meshes:
            draw_meshes(spec, self.info.robot)
        return spec

    def make_cameras(self, names: Sequence[str], height: int, width: int, shadows: bool, marked: str = "") -> Cameras:
        from lerobot_bottle.sim.cameras import Cameras  # Warp takes seconds to load, and state needs none of it.

        scene, behind = self.drawn_scene(), background.load(self.options.background)
        return Cameras(scene, self.randomization, self.shape_scene, names, height, width, shadows, behind, marked)

    @cached_property
    def cameras(self) -> Cameras:
        o = self.options
        return self.make_cameras(o.camera_names, o.observation_height, o.observation_width, o.shadows)

    @cached_property
    def overview_camera(self) -> Cameras:
        return self.make_cameras(["overview"], 288, 384, shadows=True)

    def overview(self) -> np.ndarray:
        """Every world as a person would watch it."""
        return self.overview_camera.render(self.seeds, self.control_step, self.shown())["overview"]

    def images(self, worlds: np.ndarray | slice = slice(None)) -> dict[str, np.ndarray]:
        """What each camera sees now, shaped (worlds, height, width, 3)."""
        return self.cameras.render(self.seeds[worlds], self.control_step[worlds], self.shown()[worlds])
