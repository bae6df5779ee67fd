"""The settings that `lerobot-train` is given when it is given no dataset, as nested flags."""

from copy import deepcopy
from typing import Any

FRAME_STRIDE = 5
CHECKPOINTS = 8
UNMEASURED_DESK: dict[str, Any] = {
    "steps": 11_200,
    "env": {"demonstrations": 4500, "demonstration_randomization": "any_desk"},
}
"""For recordings from a desk that has no cell file. The scripted episodes vary more, and take longer to learn."""

_RECIPES: dict[str, dict[str, Any]] = {
    "act_lite": {
        "steps": 5600,
        "batch_size": 64,
        "policy": {"optimizer_muon": True, "optimizer_lr": 4e-3},
        "env": {
            "demonstrations": 2500,
            # A policy is weakest at the edges of its data, so those lie beyond where it is used.
            "demonstration_randomization": "wide",
            "observation_height": 64,
            "observation_width": 64,
        },
    },
    "act": {
        "steps": 3200,
        "batch_size": 32,
        "env": {
            "demonstrations": 3000,
            "observation_height": 64,
            "observation_width": 64,
            "act_relative_actions": True,
        },
        "policy": {
            "chunk_size": 16,
            "n_action_steps": 12,
            "dim_model": 128,
            "n_heads": 4,
            "dim_feedforward": 256,
            "n_encoder_layers": 2,
            "pre_norm": True,
            "use_vae": False,
            "dropout": 0.0,
            "optimizer_lr": 1e-3,
            "optimizer_lr_backbone": 2e-4,
            "optimizer_fused": True,
        },
    },
    "ppo": {
        "steps": 9000,
        "log_freq": 500,
        "batch_size": 1024,
        "env": {"obs_type": "environment_state_agent_pos"},
        "policy": {"device": "cpu"},
    },
}
_RECIPES["hierarchical"] = _RECIPES["ppo"]
REINFORCED = ("ppo", "hierarchical")
POLICY_TYPES = tuple(_RECIPES)


def recipe(policy_type: str, device: str) -> dict[str, Any]:
    """On a CPU, as much training as fits the promised time. On an accelerator, the same network for longer."""
    settings = {**deepcopy(_RECIPES[policy_type]), "num_workers": 0, "env_eval_freq": 0}
    if device != "cpu" and policy_type not in REINFORCED:
        settings |= {"steps": 3 * settings["steps"], "batch_size": 64}
    return settings
