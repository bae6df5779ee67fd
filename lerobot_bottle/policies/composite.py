"""Policies that are made of frozen PPO policies. The whole keeps each part's contract, and builds the part from it."""

from pathlib import Path
from typing import Any

import draccus
import numpy as np
import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.configs.types import FeatureType, PolicyFeature
from lerobot.policies.pretrained import PreTrainedPolicy
from lerobot.utils.constants import ACTION, OBS_ENV_STATE, OBS_STATE
from safetensors.torch import load_file
from torch import Tensor, nn

from lerobot_bottle import contract
from lerobot_bottle.contract import Contract, Description, fit, stored
from lerobot_bottle.errors import UserError
from lerobot_bottle.policies.ppo.configuration_ppo import PpoConfig
from lerobot_bottle.policies.ppo.modeling_ppo import PpoPolicy
from lerobot_bottle.policies.processors import plain_processors, with_own_contract
from lerobot_bottle.policies.strict import StrictLoading
from lerobot_bottle.tasks import TaskOptions


def features(state: int, environment_state: int, action: int) -> dict[str, dict[str, PolicyFeature]]:
    """A config's, from the sizes of its vectors."""
    inputs = {OBS_STATE: (FeatureType.STATE, state), OBS_ENV_STATE: (FeatureType.ENV, environment_state)}
    return {
        "input_features": {key: PolicyFeature(kind, (size,)) for key, (kind, size) in inputs.items()},
        "output_features": {ACTION: PolicyFeature(FeatureType.ACTION, (action,))},
    }


def _features_in(agreed: Contract) -> dict[str, dict[str, PolicyFeature]]:
    sizes = contract.vector_sizes(agreed)
    return features(sizes[OBS_STATE], sizes[OBS_ENV_STATE], agreed["action"]["shape"][0])


def _build(name: str, agreed: Contract, offer: Description) -> PpoPolicy:
    """With no weights yet. `offer` says what the numbers mean that it will be given."""
    fit.check(agreed, offer, transfer=False, prefix=False, what=f"{name} stage")
    if agreed["policy"]["type"] != "ppo":
        raise UserError(f"The {name} stage must be a ppo policy, not {agreed['policy']['type']}.")
    config = draccus.decode(PpoConfig, agreed["policy"]["settings"] | {"device": "cpu"})
    vars(config).update(_features_in(agreed))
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


class CompositePolicy(StrictLoading, PreTrainedPolicy):
    """A subclass says what each part is shown, and how their actions make one."""

    config_class: Any = PreTrainedConfig
    name = "composite"

    def __init__(self, config: Any, **_: Any) -> None:
        super().__init__(config)
        config.validate_features()
        self.parts = nn.ModuleDict(
            {name: _build(name, config.parts[name], offer) for name, offer in self.offers().items()}
        )
        self.requires_grad_(False)
        self.reset()

    def offers(self) -> dict[str, Description]:
        """What the numbers mean that each part is given, and that it gives."""
        raise NotImplementedError

    def sample_with(self, generator: torch.Generator) -> None:
        for part in self.parts.values():
            part.sample_with(generator)

    def predict_action_chunk(self, batch: dict[str, Tensor], **_: Any) -> Tensor:
        return self.select_action(batch)[:, None]

    def get_optim_params(self) -> Any:
        raise UserError(f"The parts of {self.name} are frozen. `lerobot-bottle run` trains each and joins them.")

    def forward(self, batch: dict[str, Tensor]) -> Any:
        return self.get_optim_params()


def join(
    kind: type[CompositePolicy], env: TaskOptions, parts: dict[str, tuple[Contract, PpoPolicy]], folder: Path
) -> None:
    """Save `parts` as one policy for `env`."""
    contracts = {name: agreed for name, (agreed, _) in parts.items()}
    totals = {key: sum(agreed["data"][key] for agreed in contracts.values()) for key in ("episodes", "frames")}
    agreed = contract.begin(env.describe(), {"repo_id": None, **totals})
    policy = kind(kind.config_class(parts=contracts, device="cpu", **_features_in(agreed)))
    for name, (_, part) in parts.items():
        policy.parts[name].load_state_dict(part.state_dict())
    policy.save_pretrained(folder)
    for processor in with_own_contract(plain_processors(policy.config), agreed):
        processor.save_pretrained(folder)
