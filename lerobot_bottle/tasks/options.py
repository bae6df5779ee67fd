"""What can be said about a task without starting a simulator: its fixed facts and its options."""

from __future__ import annotations

import json
import pkgutil
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import draccus
import gymnasium as gym
import numpy as np

from lerobot_bottle.contract import ENVIRONMENT_STATE, IMAGES
from lerobot_bottle.errors import UserError, require_between, require_choice
from lerobot_bottle.files import HASHED, sha256
from lerobot_bottle.robots.robot import OPENING, Robot
from lerobot_bottle.sim import background
from lerobot_bottle.sim.randomization import PRESETS, Randomization, Range
from lerobot_bottle.tasks.reward import SUCCESS

if TYPE_CHECKING:
    from lerobot_bottle.tasks.task import Task

PIXELS, STATE = "pixels_agent_pos", "environment_state_agent_pos"
BACKENDS = {"mujoco": "mjbatch:Batch", "warp": "lerobot_bottle.sim.warp_batch:WarpBatch"}
MAX_IMAGE_SIDE = 2048
MAX_WORLDS = 65_536
MAX_EPISODES = 1_000_000
MAX_SEED = 2**63 - 1

VALIDATION_SEEDS = range(10_000)
TEST_SEEDS = range(10_000, 1_000_000)
FIRST_TRAINING_SEED = 1_000_000


def _handovers(path: str) -> list[Path]:
    if not Path(path).is_file():
        raise UserError(f"--env.handovers must be a file, unlike {path!r}. `run` writes such files.")
    return [Path(path)]


_FILE_OPTIONS = {"background": background.files, "handovers": _handovers}
_UNRECORDED = (("background", ""), ("cell", ""), ("backend", "mujoco"))


def vectors(**units: str) -> dict[str, str]:
    """The names and units of the x, y and z of each, for `TaskInfo.environment_state`."""
    return {f"{name}.{axis}": unit for name, unit in units.items() for axis in "xyz"}


@dataclass(frozen=True)
class Camera:
    """A camera's nominal mounting, in metres in the frame of `body`."""

    position: tuple[float, float, float]
    look_at: tuple[float, float, float]
    fovy_deg: float
    body: str = "world"
    up: tuple[float, float, float] = (0, 0, 1)


@dataclass(frozen=True)
class ToolSteps:
    """The bounds of the Cartesian controller, for a task whose actions are steps of the tool.

    Attributes:
        rest_rad: The arm's usual posture, which a spare joint leans towards.
    """

    step_m: float
    step_rad: float
    joint_speed_rad_s: float
    servo_hz: int
    rest_rad: tuple[float, ...]

    @property
    def largest(self) -> tuple[float, ...]:
        """For `TaskInfo.max_lead`. The gripper's opening is 0.5 either side of half open."""
        return (*[self.step_m] * 3, *[self.step_rad] * 3, 0.5)


@dataclass(frozen=True)
class TaskInfo:
    """A task's fixed facts.

    Attributes:
        version: Raised whenever the task itself changes, so that older policies are refused.
        simulation: The `Task` subclass, as "module:name".
        expert: The scripted `Actor`, as "module:name".
        overview: The view in videos. No policy sees it.
        environment_state: The name and unit of each privileged observation.
        max_lead: How far a learner's target may lie from the state, or another action from its middle, in their units.
        rewards: The first weight of each of `Task.reward_terms`, and of the terms that `reward` names.
        hidden_ranges: The ranges that change the physics and that no observation shows. A critic may see them.
        baselines: Scripted `Actor`s beside the expert and zero, each as "module:name".
        handicaps: Further baselines: the policy itself, with these options.
        vantage: For a task about seeing, the survey of how much can be seen at best, as "module:name".
        release_rules: What a policy should achieve. Its report says which of them it met.
        tool_steps: If given, actions are steps of the tool, and the state has the tool's pose.
        balanced_by: An axis of `Task.groups`, whose groups are to be equally common in datasets.
        marked: A body whose pixels generated demonstrations mark, so that `act_lite` can learn to find it.
        execution_rules: By policy type, those that `run` tries beside the recipe's own, if not the usual ones.
    """

    name: str
    gym_name: str
    version: int
    instruction: str
    robot: Robot
    fps: int
    substeps: int
    seconds: int
    cameras: dict[str, Camera]
    overview: Camera
    environment_state: dict[str, str]
    ranges: dict[str, Range]
    simulation: str
    expert: str
    caveats: tuple[str, ...]
    max_lead: tuple[float, ...]
    rewards: dict[str, float] = field(default_factory=lambda: {SUCCESS: 1})
    hidden_ranges: tuple[str, ...] = ()
    baselines: dict[str, str] = field(default_factory=dict)
    handicaps: dict[str, dict[str, Any]] = field(default_factory=dict)
    vantage: str = ""
    release_rules: tuple[str, ...] = ()
    tool_steps: ToolSteps | None = None
    balanced_by: str = ""
    marked: str = ""
    execution_rules: dict[str, list[str]] = field(default_factory=dict)

    @property
    def state(self) -> dict[str, str]:
        """The name and unit of each value in `observation.state`."""
        tool = vectors(tool_position="m", tool_x_axis="1", tool_y_axis="1") if self.tool_steps else {}
        return dict(zip(self.robot.feature_names, self.robot.units, strict=True)) | tool

    @property
    def actions(self) -> dict[str, str]:
        steps = {f"d{turn}{axis}": unit for turn, unit in (("", "m"), ("r", "radian")) for axis in "xyz"}
        return steps | {self.robot.feature_names[-1]: OPENING} if self.tool_steps else self.state

    @property
    def controller(self) -> dict[str, Any]:
        """What a contract says of the Cartesian controller, if there is one."""
        return {**asdict(self.tool_steps), "control_hz": self.fps} if self.tool_steps else {}

    @property
    def gym_id(self) -> str:
        return f"lerobot_bottle/{self.gym_name}"

    @property
    def max_steps(self) -> int:
        return self.fps * self.seconds


@dataclass
class TaskOptions(draccus.ChoiceRegistry):
    """The options of every task: `--env.NAME` in commands, and keywords in `gym.make`."""

    info: ClassVar[TaskInfo]

    # pixels_agent_pos or environment_state_agent_pos
    obs_type: str = PIXELS
    observation_height: int = 96
    observation_width: int = 96
    # Comma-separated; all of the task's cameras if empty.
    cameras: str = ""
    # none, default, wide or a YAML file
    randomization: str = "default"
    # Draw the maker's meshes, which are downloaded on first use.
    meshes: bool = False
    shadows: bool = False
    # A photograph, a folder of them, a Gaussian-splat PLY, or a YAML file that places such a scan.
    background: str = ""
    # Shove the arm now and then, and start some episodes as if after a miss.
    disturbances: bool = False
    # Actions are added to the scripted expert's, so that zeros are exactly the script.
    residual: bool = False
    # Run a policy on another cell than the one it was trained for.
    transfer: bool = False
    # mujoco, or warp for physics on a CUDA device
    backend: str = "mujoco"

    def __post_init__(self) -> None:
        self.__dict__["info"] = self.own_info()
        require_choice("obs_type", self.obs_type, (PIXELS, STATE))
        require_choice("backend", self.backend, BACKENDS)
        for side in ("observation_height", "observation_width"):
            require_between(side, getattr(self, side), 8, MAX_IMAGE_SIDE)
        for camera in self.camera_names:
            require_choice("camera", camera, self.info.cameras)
        self.make_randomization()
        self._files()

    def own_info(self) -> TaskInfo:
        """The facts under these options, where some depend on them."""
        return type(self).info

    def _files(self) -> dict[str, list[Path]]:
        """What each option that names files stands for. A record has their hash, which outlives their path."""
        given = {name: str(getattr(self, name, "")) for name in _FILE_OPTIONS}
        return {n: _FILE_OPTIONS[n](path) for n, path in given.items() if path and not path.startswith(HASHED)}

    @property
    def camera_names(self) -> tuple[str, ...]:
        names = self.cameras.split(",") if isinstance(self.cameras, str) else self.cameras
        return tuple(dict.fromkeys(name.strip() for name in names if name.strip())) or (*self.info.cameras,)

    @property
    def observed_cameras(self) -> tuple[str, ...]:
        return self.camera_names if self.obs_type == PIXELS else ()

    @property
    def hardware(self) -> dict[str, Any]:
        """The cell that a policy is trained for."""
        cameras = {name: asdict(camera) for name, camera in self.info.cameras.items()}
        return {"robot": self.info.robot.name, "cameras": cameras}

    @property
    def usual_policy(self) -> str:
        """The type that `run` makes, unless it is told another."""
        return "act_lite"

    @property
    def recipes(self) -> dict[str, dict[str, Any]]:
        """By policy type, the flags of `lerobot-train` that suit this task better than the common recipe's."""
        steps = {"act_lite": {"policy": {"relative_actions": False}}, "act": {"env": {"act_relative_actions": False}}}
        return steps if self.action_kind == "delta" else {}

    @property
    def action_kind(self) -> str:
        return "residual" if self.residual else self.command_kind

    @property
    def command_kind(self) -> str:
        """What the robot is sent, whether or not a residual went into it."""
        return "delta" if self.info.tool_steps else "absolute"

    @property
    def action_limits(self) -> tuple[np.ndarray, np.ndarray]:
        lead = np.array(self.info.max_lead, dtype=float)
        return (-lead, lead) if self.residual else self.command_limits

    @property
    def command_limits(self) -> tuple[np.ndarray, np.ndarray]:
        lead = np.array(self.info.max_lead, dtype=float)
        middle = 0.5 * np.equal([*self.info.actions.values()], OPENING)
        return self.info.robot.limits if self.command_kind == "absolute" else (middle - lead, middle + lead)

    def describe(self) -> dict[str, Any]:
        """What the env's numbers mean, in the shape that `contract` works with."""
        info = self.info

        def vector(terms: dict[str, str]) -> dict[str, Any]:
            return {"shape": [len(terms)], "names": [*terms], "units": [*terms.values()]}

        observations = {"observation.state": vector(info.state)}
        if self.obs_type == STATE:
            observations[ENVIRONMENT_STATE] = vector(info.environment_state)
        for name in self.observed_cameras:
            shape = [3, self.observation_height, self.observation_width]
            observations[IMAGES + name] = {"shape": shape, "fovy_deg": info.cameras[name].fovy_deg}
        low, high = (limit.round(4).tolist() for limit in self.action_limits)
        action = {**vector(info.actions), "kind": self.action_kind, "frame": "joint", "low": low, "high": high}
        if info.controller:
            action |= {"frame": "base", "controller": info.controller}
            action |= {} if self.residual else {"absolute": action["names"][-1:]}
        physics_hz = info.fps * info.substeps
        description = {
            "fingerprint": {"task": info.name, "version": info.version, "cell": self.hardware},
            "rates_hz": {
                "control": info.fps,
                "servo": info.controller.get("servo_hz", physics_hz),
                "physics": physics_hz,
            },
            "observations": observations,
            "action": action,
        }
        return json.loads(json.dumps(description))

    def make_randomization(self) -> Randomization:
        return Randomization(self.info.ranges, self.randomization)

    def make(self, worlds: int) -> Task:
        require_between("The number of worlds", worlds, 1, MAX_WORLDS)
        return pkgutil.resolve_name(self.info.simulation)(self, worlds)

    def to_dict(self) -> dict[str, Any]:
        return {"type": self.info.name, **asdict(self)}

    def record(self) -> dict[str, Any]:
        """The options for a report or a dataset. A YAML file is given by its contents, which outlive its path."""
        preset = str(self.randomization) in PRESETS
        options = self.to_dict() | ({} if preset else {"randomization": self.make_randomization().settings})
        options |= {name: HASHED + sha256(*paths) for name, paths in self._files().items()}
        return {name: value for name, value in options.items() if (name, value) not in _UNRECORDED}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> TaskOptions:
        keywords = dict(values)
        name = keywords.pop("type", None)
        if name is None:
            raise UserError(f"Choose a task with --env.type. Valid: {', '.join(cls.get_known_choices())}.")
        require_choice("--env.type", name, cls.get_known_choices())
        options = cls.get_choice_class(name)
        for keyword in keywords:
            require_choice("option", keyword, [option.name for option in fields(options)])
        return options(**keywords)


def register(options: type[TaskOptions]) -> None:
    """Make a task known to our commands, to LeRobot's and to Gymnasium."""
    TaskOptions.register_subclass(options.info.name, options)
    gym.register(
        options.info.gym_id,
        entry_point="lerobot_bottle.envs:TaskEnv",
        vector_entry_point="lerobot_bottle.envs:TaskVectorEnv",
        kwargs={"type": options.info.name},
    )
