"""Processor steps that travel with a checkpoint: its contract, and the cropping of its images."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lerobot.configs.policies import PreTrainedConfig
from lerobot.configs.types import FeatureType
from lerobot.processor import (
    ObservationProcessorStep,
    PolicyProcessorPipeline,
    ProcessorStep,
    ProcessorStepRegistry,
    RelativeActionsProcessorStep,
)
from lerobot.processor.factory import load_pretrained_policy_processors
from safetensors import safe_open

from lerobot_bottle import contract
from lerobot_bottle.files import read_json, sha256, write_json
from lerobot_bottle.policies.vision import CROP_RULE, fit_image

type Processors = tuple[PolicyProcessorPipeline, PolicyProcessorPipeline]

WEIGHTS = "model.safetensors"


@ProcessorStepRegistry.register("lerobot_bottle_contract")
class ContractStep(ProcessorStep):
    """Changes nothing, and puts `contract.json` into every checkpoint that LeRobot saves."""

    def __init__(self, path: str | None = None) -> None:
        self.contract = contract.read(Path(path)) if path else {}

    def __call__(self, transition: Any) -> Any:
        return transition

    def transform_features(self, features: Any) -> Any:
        return features

    def save_artifacts(self, save_directory: Path) -> dict[str, str]:
        saved = {key: value for key, value in self.contract.items() if key not in ("tensors", "sha256")}
        if (weights := save_directory / WEIGHTS).is_file():  # LeRobot saves the model first.
            with safe_open(weights, "numpy") as file:
                saved["tensors"] = {name: str(file.get_slice(name).get_shape()) for name in sorted(file.keys())}
            saved["sha256"] = {WEIGHTS: sha256(weights)}
        write_json(save_directory / contract.FILE, saved)
        return {"path": contract.FILE}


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


def with_contract(processors: Processors, config: PreTrainedConfig) -> Processors:
    """Give the processors a contract for the dataset that the policy is being trained on, in place of any other."""
    pre, post = processors
    meta = getattr(config, "_runtime_dataset_meta", None)  # Left there by LeRobot's `make_policy`.
    if meta is not None:
        step = ContractStep()
        step.contract = contract.build(_describe_dataset(meta), _input_facts(config), _policy_facts(config, pre))
        pre.steps = [*(s for s in pre.steps if not isinstance(s, ContractStep)), step]
    return pre, post


def load_processors(
    config: PreTrainedConfig, pretrained_path: str, dataset_stats: Any, dataset_meta: Any, **kwargs: Any
) -> Processors:
    """Load a checkpoint's processors, with a new contract if it is being fine-tuned.

    LeRobot would swap in the new dataset's statistics, which are of absolute actions. Offsets keep their own.
    """
    saved = load_pretrained_policy_processors(
        pretrained_path,
        revision=kwargs["revision"],
        preprocessor_overrides={"device_processor": {"device": "cpu"}},
        trust_remote_code=config.trust_remote_code,
    )
    if _has_relative_step(saved[0]):
        for overrides in (kwargs["preprocessor_overrides"], kwargs["postprocessor_overrides"]):
            for step in (overrides or {}).values():
                step.pop("stats", None)
    loaded = load_pretrained_policy_processors(pretrained_path, trust_remote_code=config.trust_remote_code, **kwargs)
    return with_contract(loaded, config)


def _has_relative_step(pre: PolicyProcessorPipeline) -> bool:
    return any(isinstance(step, RelativeActionsProcessorStep) for step in pre.steps)


def _describe_dataset(meta: Any) -> dict[str, Any]:
    """Our datasets carry their env's description. Others tell their names and rate, and nothing is guessed."""
    if (provenance := Path(meta.root) / contract.PROVENANCE).is_file():
        return read_json(provenance)["description"]
    vectors = {
        key: {"names": f.get("names"), "units": None} for key, f in meta.features.items() if len(f["shape"]) == 1
    }
    return {
        "fingerprint": None,
        "rates_hz": {"control": meta.fps},
        "observations": vectors,
        "action": vectors["action"],
    }


def _input_facts(config: PreTrainedConfig) -> dict[str, dict[str, Any]]:
    facts: dict[str, dict[str, Any]] = {}
    for key, feature in config.input_features.items():
        mode = config.normalization_mapping.get(feature.type.value)
        unmapped = "in the model" if config.type == "act_lite" else "identity"
        facts[key] = {"shape": list(feature.shape), "normalization": mode.value.lower() if mode else unmapped}
        if feature.type is FeatureType.VISUAL:
            size = [config.image_height, config.image_width] if config.type == "act_lite" else feature.shape[1:]
            facts[key] |= {"network_size": list(size), "crop": CROP_RULE}
    return facts


def _policy_facts(config: PreTrainedConfig, pre: PolicyProcessorPipeline) -> dict[str, Any]:
    ensembles = getattr(config, "temporal_ensemble_coeff", None) is not None
    return {
        "type": config.type,
        "state_history": getattr(config, "state_history", config.n_obs_steps),
        "chunk_size": config.chunk_size,
        "execution": getattr(config, "execution", "ensemble" if ensembles else "prefix"),
        "n_action_steps": config.n_action_steps,
        "learns_offsets": getattr(config, "relative_actions", _has_relative_step(pre)),
    }
