"""Processor steps that travel with a checkpoint: its contract, and the cropping of its images."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import draccus
from lerobot.configs.policies import PreTrainedConfig
from lerobot.processor import (
    DataProcessorPipeline,
    ObservationProcessorStep,
    PolicyProcessorPipeline,
    ProcessorStep,
    ProcessorStepRegistry,
)
from lerobot.processor.factory import load_pretrained_policy_processors, make_default_pre_post_processors

from lerobot_bottle import contract
from lerobot_bottle.contract import fit, stored
from lerobot_bottle.data.describe import describe_dataset, summarize_dataset
from lerobot_bottle.files import read_json, write_json
from lerobot_bottle.policies.checkpoint import CONTRACT_STEP, is_ours, locate
from lerobot_bottle.policies.vision import fit_image

type Processors = tuple[PolicyProcessorPipeline, PolicyProcessorPipeline]


@ProcessorStepRegistry.register(CONTRACT_STEP)
class ContractStep(ProcessorStep):
    """Changes nothing, and puts `contract.json` into every checkpoint that LeRobot saves."""

    def __init__(self, path: str | None = None) -> None:
        self.contract = read_json(Path(path)) if path else {}

    def __call__(self, transition: Any) -> Any:
        return transition

    def transform_features(self, features: Any) -> Any:
        return features

    def save_artifacts(self, save_directory: Path) -> dict[str, str]:
        write_json(save_directory / contract.FILE, self.contract)
        return {"path": contract.FILE}


class SealingPipeline(DataProcessorPipeline):
    """A postprocessor, which is a checkpoint's last part to be saved, and so can complete its contract."""

    def _save_pretrained(self, save_directory: Path, **kwargs: Any) -> None:
        super()._save_pretrained(save_directory, **kwargs)
        if stored.is_whole(save_directory):
            stored.seal(save_directory)


@ProcessorStepRegistry.register("lerobot_bottle_fit_images")
@dataclass
class FitImagesStep(ObservationProcessorStep):
    """Crops and resizes frames to their size in training, for policies that do not do so themselves."""

    sizes: dict[str, list[int]] = field(default_factory=dict)

    def observation(self, observation: dict[str, Any]) -> dict[str, Any]:
        return {key: fit_image(v, *self.sizes[key]) if key in self.sizes else v for key, v in observation.items()}

    def get_config(self) -> dict[str, Any]:
        return {"sizes": self.sizes}

    def transform_features(self, features: Any) -> Any:
        return features


def _training_data(config: PreTrainedConfig) -> Any:
    return getattr(config, "_runtime_dataset_meta", None)  # Left there by LeRobot's `make_policy`.


def with_contract(
    processors: Processors, config: PreTrainedConfig, renamed: dict[str, str] | None = None
) -> Processors:
    """Give the processors a contract for the dataset that the policy is being trained on, in place of any other."""
    agreed = None
    if (meta := _training_data(config)) is not None:
        described = describe_dataset(meta.root, meta.features, meta.fps)
        described["observations"] = {(renamed or {}).get(k, k): term for k, term in described["observations"].items()}
        agreed = contract.begin(described, summarize_dataset(meta))
    return with_own_contract(processors, agreed)


def with_own_contract(processors: Processors, agreed: contract.Contract | None) -> Processors:
    """With this contract, or else with the one that they have. It is completed when they are saved."""
    pre, post = processors
    if agreed:
        step = ContractStep()
        step.contract = agreed
        pre.steps = [*(s for s in pre.steps if not isinstance(s, ContractStep)), step]
    return pre, SealingPipeline(post.steps, post.name, post.to_transition, post.to_output)


def plain_processors(config: PreTrainedConfig, dataset_stats: Any = None) -> Processors:
    """For a model that normalises for itself: LeRobot's steps with no statistics, and the contract."""
    return with_contract(make_default_pre_post_processors(config, None), config)


def load_processors(
    config: PreTrainedConfig, pretrained_path: str, dataset_stats: Any, dataset_meta: Any, **kwargs: Any
) -> Processors:
    """Load a checkpoint's processors if its contract holds, with a new contract if it is being fine-tuned."""
    overrides = [kwargs[f"{side}processor_overrides"] or {} for side in ("pre", "post")]
    renamed = overrides[0].get("rename_observations_processor", {}).get("rename_map")
    if is_ours(str(pretrained_path), kwargs["revision"]):
        agreed = stored.verify(locate(str(pretrained_path), kwargs["revision"]))
        stored.check_overrides(agreed, draccus.encode(config))
        if (meta := _training_data(config)) is not None:
            offer = describe_dataset(meta.root, meta.features, meta.fps)
            fit.check(agreed, offer, transfer=True, renamed=renamed, prefix=False, what="dataset")
        if agreed["policy"]["learns_offsets"]:
            # LeRobot would swap in the new dataset's statistics, which are of absolute actions.
            for step in (*overrides[0].values(), *overrides[1].values()):
                step.pop("stats", None)
    loaded = load_pretrained_policy_processors(pretrained_path, trust_remote_code=config.trust_remote_code, **kwargs)
    return with_contract(loaded, config, renamed)
