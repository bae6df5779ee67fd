"""What a policy's inputs and outputs mean.

An env, a robot and a dataset each give a *description*: `fingerprint`, `rates_hz`, `observations` and `action`. A
contract begins as the description of the training data. `stored.py` adds what the checkpoint's own files say and holds
them to it, and `fit.py` holds it against another description.
"""

from importlib.metadata import version
from typing import Any

FILE = "contract.json"
FORMAT_VERSION = 1
PROVENANCE = "meta/lerobot_bottle.json"
"""In our datasets: how they were made, with their env's description."""
IMAGES = "observation.images."
ENVIRONMENT_STATE = "observation.environment_state"

type Contract = dict[str, Any]
type Description = dict[str, Any]


def begin(description: Description, data: dict[str, Any]) -> Contract:
    """The part of a contract that is known before there are files. `data` says what the policy is trained on."""
    return {
        "format_version": FORMAT_VERSION,
        **description,
        "observations": [{"key": key, **term} for key, term in description["observations"].items()],
        "data": data,
        "versions": {name: version(name) for name in ("lerobot_env_bottle", "lerobot", "mujoco", "torch")},
    }


def env_options(contract: Contract) -> dict[str, Any]:
    """The env options that give the policy the observations that it was trained on."""
    images = [term for term in contract["observations"] if term["key"].startswith(IMAGES)]
    residual = {"residual": True} if contract["action"].get("kind") == "residual" else {}
    if not images:
        return {"obs_type": "environment_state_agent_pos", **residual}
    _, height, width = images[0]["shape"]
    return {"obs_type": "pixels_agent_pos", "observation_height": height, "observation_width": width, **residual}


def vector_sizes(contract: Contract) -> dict[str, int]:
    """How many of each vector's values the policy reads. An env may offer more after them."""
    return {term["key"]: term["shape"][0] for term in contract["observations"] if len(term["shape"]) == 1}
