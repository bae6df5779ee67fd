"""What a policy's inputs and outputs mean, and whether an env means the same.

An env and a dataset each give a *description*: `fingerprint`, `rates_hz`, `observations` and `action`. A contract is
the description of the training data, cut down to what the policy reads, with the policy's own facts added.
"""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from lerobot_bottle.errors import UserError
from lerobot_bottle.files import differences, read_json

FILE = "contract.json"
FORMAT_VERSION = 1
PROVENANCE = "meta/lerobot_bottle.json"
"""In our datasets: how they were made, with their env's description."""
IMAGES = "observation.images."
ENVIRONMENT_STATE = "observation.environment_state"

type Contract = dict[str, Any]


def build(description: dict[str, Any], inputs: dict[str, dict[str, Any]], policy: dict[str, Any]) -> Contract:
    """`inputs` has each feature that the policy reads, in its order, with the policy's facts about it."""
    return {
        "format_version": FORMAT_VERSION,
        "fingerprint": description["fingerprint"],
        "rates_hz": description["rates_hz"],
        "observations": [
            {"key": key, **description["observations"].get(key, {}), **facts} for key, facts in inputs.items()
        ],
        "action": description["action"],
        "policy": policy,
        "versions": {name: version(name) for name in ("lerobot_env_bottle", "lerobot", "mujoco", "torch")},
    }


def read(path: Path) -> Contract:
    contract = read_json(path)
    found = contract.get("format_version") if isinstance(contract, dict) else None
    if found != FORMAT_VERSION:
        raise UserError(f"{path} has format version {found}; this release reads {FORMAT_VERSION}. Upgrade the plugin.")
    return contract


def env_options(contract: Contract) -> dict[str, Any]:
    """The env options that give the policy the observations that it was trained on."""
    terms = {term["key"]: term for term in contract["observations"]}
    images = [term for key, term in terms.items() if key.startswith(IMAGES)]
    if not images:
        return {"obs_type": "environment_state_agent_pos"}
    _, height, width = images[0]["shape"]
    return {"obs_type": "pixels_agent_pos", "observation_height": height, "observation_width": width}


def check(contract: Contract, env: dict[str, Any], transfer: bool, renamed: dict[str, str] | None = None) -> None:
    """Refuse an env whose numbers mean something else, or, without `transfer`, that is another cell.

    What the contract does not know, such as the units of a dataset recorded elsewhere, is not compared.
    """
    offered = {(renamed or {}).get(key, key): term for key, term in env["observations"].items()}
    problems = differences(contract["rates_hz"]["control"], env["rates_hz"]["control"], "control rate")
    pairs = [("action", contract["action"], env["action"])]
    for term in contract["observations"]:
        if term["key"] in offered:
            pairs.append((term["key"], term, offered[term["key"]]))
        else:
            problems.append(f"{term['key']} is missing; the env has {', '.join(offered)}")
    for key, wanted, given in pairs:
        for fact in ("names", "units"):
            if wanted.get(fact):
                problems += differences(wanted[fact], given.get(fact), f"{key} {fact}")
    if problems:
        raise UserError(f"The policy's contract does not fit this env: {'; '.join(problems)}.")
    if (
        contract["fingerprint"]
        and not transfer
        and (changed := differences(contract["fingerprint"], env["fingerprint"]))
    ):
        raise UserError(
            f"The policy was trained for another cell ({'; '.join(changed)}). "
            "Use that cell's options, or add --env.transfer=true to run it here all the same."
        )
