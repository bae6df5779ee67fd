"""Each task as a LeRobot `--env.type`."""

from dataclasses import dataclass, field, fields, make_dataclass
from pathlib import Path
from typing import Any, ClassVar, get_type_hints

from lerobot.configs.types import FeatureType, PipelineFeatureType, PolicyFeature
from lerobot.envs.configs import EnvConfig
from lerobot.processor import ObservationProcessorStep, PolicyProcessorPipeline

from lerobot_bottle.contract import ENVIRONMENT_STATE, IMAGES
from lerobot_bottle.errors import require_choice
from lerobot_bottle.tasks import TaskOptions


@dataclass
class PrefixStep(ObservationProcessorStep):
    sizes: dict[str, int]

    def observation(self, observation: dict[str, Any]) -> dict[str, Any]:
        return observation | {key: observation[key][..., :size] for key, size in self.sizes.items()}

    def transform_features(self, features: Any) -> Any:
        seen = features[PipelineFeatureType.OBSERVATION]
        cut = {key: PolicyFeature(seen[key].type, (size,)) for key, size in self.sizes.items()}
        return features | {PipelineFeatureType.OBSERVATION: seen | cut}


@dataclass
class TaskEnvConfig(EnvConfig):
    """A task's options, which `register_env` adds as fields, and what only LeRobot's commands need."""

    options_type: ClassVar[type[TaskOptions]]

    # Episodes to generate when `lerobot-train` is given no dataset. For ppo, those of a warm start.
    demonstrations: int | None = None
    # A policy that plays them in place of the scripted expert.
    teacher: str | None = None
    # Their randomisation, if it is not to be --env.randomization.
    demonstration_randomization: str | None = None
    # A dataset that `lerobot-bottle import` wrote, to be mixed with them.
    recordings: str | None = None
    # The part of the training samples that comes from those recordings.
    recorded_share: float = 0.2
    # Where the demonstrations are kept; by default under HF_LEROBOT_HOME.
    cache_dir: str | None = None
    # For ppo: a curriculum's name or YAML file, in place of the task's own.
    curriculum: str | None = None
    # Let stock ACT learn its targets as offsets from the present state.
    act_relative_actions: bool = False
    # Fold every seed into the validation range. `lerobot-train` would evaluate from `--seed`, test seed or not.
    validation_only: bool = False

    def __post_init__(self) -> None:
        options, info = self.options, self.options_type.info
        self._sizes: dict[str, int] = {}
        self.task: str = self.task or info.name
        require_choice("--env.task", self.task, [getattr(options, "task", info.name)])
        require_choice("--env.fps", self.fps, [info.fps])
        described = options.describe()
        self.features = {"action": PolicyFeature(FeatureType.ACTION, (len(described["action"]["names"]),))}
        for key, term in described["observations"].items():
            if key.startswith(IMAGES):
                shape = (options.observation_height, options.observation_width, 3)
                self.features[key] = PolicyFeature(FeatureType.VISUAL, shape)
            else:
                kind = FeatureType.ENV if key == ENVIRONMENT_STATE else FeatureType.STATE
                self.features[key] = PolicyFeature(kind, (len(term["names"]),))
        self.features_map = {key: key for key in self.features}

    @property
    def options(self) -> TaskOptions:
        return self.options_type(**{option.name: getattr(self, option.name) for option in fields(self.options_type)})

    def keep_first(self, sizes: dict[str, int]) -> None:
        """Show the policy only so many of each vector's values."""
        self._sizes = sizes

    def get_env_processors(self) -> tuple[PolicyProcessorPipeline, PolicyProcessorPipeline]:
        return PolicyProcessorPipeline([PrefixStep(self._sizes)]), PolicyProcessorPipeline([])

    def sim_settings(self) -> dict[str, Any]:
        # LeRobot has no registry of simulators. Its EnvHub route takes a local folder, and keeps our batching.
        info = self.options.info
        return {
            "type": "envhub",
            "task": self.task,
            "fps": self.fps,
            "control_mode": "position",
            "semantics": f"{self.type}-{self.options.action_kind.replace('absolute', 'position')}-v1",
            "state_names": [*info.state],
            "action_names": [*info.actions],
            "robot_type": info.robot.lerobot_type,
            "kwargs": {
                "hub_path": str(Path(__file__).with_name("envhub")),
                "trust_remote_code": True,  # The code is this package's own.
                "make_env_kwargs": {"options": self.options.to_dict(), "validation_only": self.validation_only},
            },
        }


def register_env(options: type[TaskOptions]) -> None:
    types = get_type_hints(options)
    own = [(option.name, types[option.name], field(default=option.default)) for option in fields(options)]
    config = make_dataclass(
        options.__name__.replace("Options", "Env"),
        [("fps", int, field(default=options.info.fps)), *own],
        bases=(TaskEnvConfig,),
        namespace={"options_type": options},
        module=__name__,
    )
    globals()[config.__name__] = config  # So that it can be pickled for worker processes.
    EnvConfig.register_subclass(options.info.name, config)
