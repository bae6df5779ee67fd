"""Policies that are made of frozen PPO policies. The whole keeps each part's contract, and builds the part from it."""

from pathlib import Path
from typing import Any

import draccus
import numpy as np
import torch
from lerobot.configs.types import FeatureType, PolicyFeature
from lerobot.utils.constants import ACTION, OBS_ENV_STATE, OBS_STATE
from safetensors.torch import load_file
from torch import nn

from lerobot_bottle import contract
from lerobot_bottle.contract import Contract, Description, fit, stored
from lerobot_bottle.errors import UserError
from lerobot_bottle.policies.ppo.configuration_ppo import PpoConfig
from lerobot_bottle.policies.ppo.modeling_ppo import PpoPolicy


def features(state: int, environment_state: int, action: int) -> dict[str, dict[str, PolicyFeature]]:
    """A config's, from the sizes of its vectors."""
    inputs = {OBS_STATE: (FeatureType.STATE, state), OBS_ENV_STATE: (FeatureType.ENV, environment_state)}
    return {
        "input_features": {key: PolicyFeature(kind, (size,)) for key, (kind, size) in inputs.items()},
        "output_features": {ACTION: PolicyFeature(FeatureType.ACTION, (action,))},
    }


def features_in(agreed: Contract) -> dict[str, Any]:
    sizes = contract.vector_sizes(agreed)
    return features(sizes[OBS_STATE], sizes[OBS_ENV_STATE], agreed["action"]["shape"][0])


def _build(name: str, agreed: Contract, offer: Description) -> PpoPolicy:
    """With no weights yet. `offer` says what the numbers mean that it will be given."""
    fit.check(agreed, offer, transfer=False, prefix=False, what=f"{name} stage")
    if agreed["policy"]["type"] != "ppo":
        raise UserError(f"The {name} stage must be a ppo policy, not {agreed['policy']['type']}.")
    config = draccus.decode(PpoConfig, agreed["policy"]["settings"] | {"device": "cpu"})
    vars(config).update(features_in(agreed))
    return PpoPolicy(config)


def load_part(name: str, folder: Path, offer: Description) -> tuple[Contract, PpoPolicy]:
    """The ppo policy in `folder`, or the part of that name of a composite one."""
    agreed, weights = stored.verify(folder), load_file(folder / stored.WEIGHTS)
    if own := agreed["policy"]["settings"].get("parts", {}).get(name):
        agreed, prefix = own, f"parts.{name}."
        weights = {key.removeprefix(prefix): value for key, value in weights.items() if key.startswith(prefix)}
    part = _build(name, agreed, offer)
    part.load_state_dict(weights)
    return agreed, part


def ask(part: PpoPolicy, state: np.ndarray, environment_state: np.ndarray) -> np.ndarray:
    batch = {OBS_STATE: state, OBS_ENV_STATE: environment_state}
    tensors = {key: torch.as_tensor(values, device=part.log_std.device) for key, values in batch.items()}
    return part.select_action(tensors).cpu().numpy()


class Parts(nn.ModuleDict):
    """Frozen policies by name, each held against its `offers`. Those that are not `loaded` wait for their weights."""

    def __init__(
        self, contracts: dict[str, Contract], offers: dict[str, Description], loaded: dict[str, PpoPolicy] | None = None
    ) -> None:
        super().__init__(
            {name: (loaded or {}).get(name) or _build(name, contracts[name], offer) for name, offer in offers.items()}
        )
        self.requires_grad_(False)
