"""The contract in a checkpoint. It is derived from the files, so deriving it again shows any change to them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from lerobot_bottle.contract import ENVIRONMENT_STATE, FILE, FORMAT_VERSION, IMAGES, Contract
from lerobot_bottle.errors import UserError, listed
from lerobot_bottle.files import differences, read_json, read_versioned, sha256, write_json
from lerobot_bottle.runtime import STATE, execution_rule

CONFIG, WEIGHTS = "config.json", "model.safetensors"
PROCESSORS = ("policy_preprocessor.json", "policy_postprocessor.json")
SCHEMA = Path(__file__).with_name("contract.schema.json")
CROP_RULE = "the largest centred part with the network's aspect, resized with antialiasing"

_SCALERS = {STATE: "state_scaler", ENVIRONMENT_STATE: "env_scaler", "action": "action_scaler"}
_STATISTICS = {"MEAN_STD": ("mean", "std"), "MIN_MAX": ("min", "max"), "QUANTILES": ("q01", "q99")}
# Beginnings of the config's keys that do not change what the network computes, or that a contract holds elsewhere.
_NOT_SETTINGS = (
    *("device", "dtype", "use_amp", "use_peft", "push_to_hub", "repo_id", "private", "tags", "license", "pretrained_"),
    *("trust_remote_code", "optimizer_", "scheduler_", "warmup_", "augment_", "dropout", "kl_weight", "loss_"),
    *("type", "input_features", "output_features"),
    *("execution", "n_action_steps", "gripper_", "temporal_ensemble_coeff"),
    *("rollout_", "epochs", "gamma", "gae_", "clip_ratio", "value_coef", "entropy_", "initial_std", "target_kl"),
    *("validation_episodes", "reach", "lift", "pour"),
)
_NOT_STEP_SETTINGS = ("device", "float_dtype", "rename_map", "path")


def read(folder: Path) -> Contract:
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match

    if not (folder / FILE).is_file():
        raise UserError(
            f"{folder} has no {FILE}, so what its numbers mean is unknown. Fetch it again if it had one. "
            "Otherwise train it with --env.type set, or run it with lerobot-eval."
        )
    contract = read_versioned(folder / FILE, FORMAT_VERSION)
    if error := best_match(Draft202012Validator(read_json(SCHEMA)).iter_errors(contract)):
        raise UserError(f"{folder / FILE} is broken at {error.json_path}: {error.message[:200]}. Fetch it again.")
    return contract


def is_whole(folder: Path) -> bool:
    return all((folder / name).is_file() for name in (FILE, CONFIG, WEIGHTS, *PROCESSORS))


def seal(folder: Path) -> None:
    """Complete the folder's contract from the files that were just saved beside it."""
    write_json(folder / FILE, _derive(read_json(folder / FILE), folder))


def verify(folder: Path) -> Contract:
    """The folder's contract, if its files are still those that it describes."""
    contract = read(folder)
    try:
        derived = _derive(contract, folder)
    except (KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{folder}: {CONFIG} or a processor file is incomplete ({error!r}). Fetch it again.") from None
    if changed := differences(contract, derived, ("in the contract", "in the files")):
        raise UserError(
            f"{folder} is not the policy that its contract describes:{listed(changed)}"
            "Fetch it again. To run it by another execution rule, use flags or `lerobot-bottle select`."
        )
    return contract


def check_overrides(contract: Contract, config: Mapping[str, Any]) -> None:
    """Refuse a config, with its --policy.* flags applied, under which the weights would mean something else."""
    policy = contract["policy"]
    asked = {name: config.get(name) for name in policy["settings"]}
    if changed := differences(policy["settings"], asked, ("in training", "asked for")):
        raise UserError(f"The policy was trained with other settings:{listed(changed)}Leave out those --policy flags.")
    if policy["type"] == "act" and policy["learns_offsets"] and execution_rule(config)["rule"] == "ensemble":
        raise UserError(
            "This ACT learned offsets, and an ensemble would average those of different poses. Use a prefix."
        )


def files(folder: Path) -> list[str]:
    """The names of all that LeRobot reads to run the policy."""
    return [FILE, CONFIG, *PROCESSORS, *read(folder)["sha256"]]


def _present(path: Path) -> Path:
    if not path.is_file():
        raise UserError(f"{path.parent} lacks {path.name}. Fetch the policy again.")
    return path


def _open(path: Path) -> Any:
    try:
        return safe_open(_present(path), "numpy")
    except SafetensorError as error:
        raise UserError(f"{path} is damaged or only a placeholder ({error}). Fetch it again.") from None


def _derive(contract: Contract, folder: Path) -> Contract:
    config, pre, post = (read_json(_present(folder / name)) for name in (CONFIG, *PROCESSORS))
    steps = [step for pipeline in (pre, post) for step in pipeline["steps"]]
    tensors = {name: _open(folder / name) for name in (WEIGHTS, *(s["state_file"] for s in steps if "state_file" in s))}
    terms = {term["key"]: term for term in contract["observations"]}
    observations = []
    for key, feature in config["input_features"].items():
        term = {"key": key, "shape": feature["shape"], **terms.get(key, {})}
        if key.startswith(IMAGES):
            size = [config["image_height"], config["image_width"]] if "image_height" in config else feature["shape"][1:]
            term |= {"aspect": round(term["shape"][2] / term["shape"][1], 4), "network_size": size, "crop": CROP_RULE}
        else:
            term["shape"] = feature["shape"]
        observations.append({**term, "normalization": _normalization(key, feature, pre, tensors)})
    action = config["output_features"]["action"]
    relative_step = any(step.get("registry_name") == "relative_actions_processor" for step in steps)
    weights, offsets, ppo = tensors[WEIGHTS], config.get("relative_actions", relative_step), config["type"] == "ppo"
    scale = _normalization("action", action, post, tensors)
    middle = "state + " if offsets else "scale.mean + " * any(scale.get("mean") or ())
    mapping = {"mapping": f"clip({middle}scale.std * clip(output, -1, 1), low, high)"} if ppo else {}
    return {
        **contract,
        "observations": observations,
        "action": {
            **contract["action"],
            "shape": action["shape"],
            "scale": scale,
            **mapping,
        },
        "policy": {
            "type": config["type"],
            "state_history": config.get("state_history", config["n_obs_steps"]),
            "chunk_size": config.get("chunk_size", 1),
            "execution": execution_rule(config),
            "learns_offsets": offsets,
            "activation": _activation(config),
            "settings": {key: value for key, value in config.items() if not key.startswith(_NOT_SETTINGS)},
        },
        "processors": {name: _steps(pipeline) for name, pipeline in zip(PROCESSORS, (pre, post), strict=True)},
        "tensors": {name: str(weights.get_slice(name).get_shape()) for name in sorted(weights.keys())},
        "sha256": {name: sha256(folder / name) for name in tensors},
    }


def _activation(config: dict[str, Any]) -> str:
    if parts := config.get("parts"):
        return ", ".join(sorted({part["policy"]["activation"] for part in parts.values()}))
    return config.get("feedforward_activation", "silu" if config["type"] == "ppo" else "relu")


def _steps(pipeline: dict[str, Any]) -> dict[str, Any]:
    return {
        f"{place} {step.get('registry_name') or step['class']}": {
            key: value for key, value in step["config"].items() if key not in _NOT_STEP_SETTINGS
        }
        for place, step in enumerate(pipeline["steps"])
    }


def _normalization(key: str, feature: dict[str, Any], pipeline: dict[str, Any], tensors: dict[str, Any]) -> Any:
    """The statistics that scale a feature, from the model or from the processor step that holds them."""

    def values(file: Any, name: str) -> list[float] | None:
        return file.get_tensor(name).ravel().tolist() if name in set(file.keys()) else None

    if mean := values(tensors[WEIGHTS], f"{_SCALERS.get(key)}.mean"):
        return {"mode": "mean_std", "mean": mean, "std": values(tensors[WEIGHTS], f"{_SCALERS[key]}.scale")}
    for step in pipeline["steps"]:
        mode = step["config"].get("norm_map", {}).get(feature["type"], "IDENTITY")
        if mode != "IDENTITY" and "state_file" in step:
            names = _STATISTICS.get(mode, ("q10", "q90"))
            return {"mode": mode.lower(), **{n: values(tensors[step["state_file"]], f"{key}.{n}") for n in names}}
    return {"mode": "identity"}
