"""Whether an env, a robot or a dataset means the same by its numbers as a policy does."""

import json
import shlex
from typing import Any

from lerobot_bottle.contract import IMAGES, Contract, Description
from lerobot_bottle.errors import UserError, listed
from lerobot_bottle.files import differences

_SIDES = ("for the policy", "here")
_VIEW_TOLERANCE = 0.02


def check(
    contract: Contract,
    offer: Description,
    transfer: bool,
    renamed: dict[str, str] | None = None,
    prefix: bool = True,
    what: str = "env",
) -> None:
    """Refuse an offer whose numbers mean something else or, without `transfer`, that is another cell.

    What either side does not know, such as the units of a dataset recorded elsewhere, is not compared.

    Args:
        renamed: The policy's name for each observation that the offer calls otherwise.
        prefix: Whether a vector may have more values after those that the policy reads.
    """
    renamed = renamed or {}
    offered = {renamed.get(key, key): term for key, term in offer["observations"].items()}
    if len(offered) < len(offer["observations"]):
        raise UserError(f"--rename_map gives two of {', '.join(offer['observations'])} the same name.")
    problems = _compare("control rate in Hz", contract["rates_hz"], offer["rates_hz"], ["control"])
    problems += _compare("action", contract["action"], offer["action"], ["shape", "names", "units", "kind", "frame"])
    for term in contract["observations"]:
        key = term["key"]
        if key not in offered:
            problems.append(f"{key} is missing; the {what} has {', '.join(offered)}")
        elif not key.startswith(IMAGES):
            given = _first(term["shape"][0], offered[key]) if prefix else offered[key]
            problems += _compare(key, term, given, ["shape", "names", "units"])
    if problems:
        fix = _rename_flag(contract, offer, renamed) or f"Use the {what} that it was trained for, or train it anew."
        raise UserError(f"The policy's contract does not fit this {what}:{listed(problems)}{fix}")
    if not transfer and (changed := cell_changes(contract, offer, renamed)):
        flag = {"env": ", or add --env.transfer=true to run it here all the same"}.get(what, "")
        raise UserError(f"The policy was trained for another cell:{listed(changed)}Use that cell's settings{flag}.")


def cell_changes(contract: Contract, offer: Description, renamed: dict[str, str]) -> list[str]:
    """How the offer's hardware differs from that in training, for an offer that has every observation."""
    changed = []
    if contract["fingerprint"] and offer["fingerprint"]:
        changed += differences(contract["fingerprint"], offer["fingerprint"], _SIDES)
        changed += _compare("rate in Hz", contract["rates_hz"], offer["rates_hz"], ["servo", "physics"])
        changed += _compare("action limit", contract["action"], offer["action"], ["low", "high", "controller"])
    offered = {renamed.get(key, key): term for key, term in offer["observations"].items()}
    for term in contract["observations"]:
        if term["key"].startswith(IMAGES):
            given = offered[term["key"]]
            changed += _compare(term["key"], term, given, ["fovy_deg"])
            # A wider frame loses only its sides, but a narrower one is cropped above and below, which zooms in.
            height, width = term["network_size"]
            before, now = (min(1, t["shape"][2] / t["shape"][1] * height / width) for t in (term, given))
            if abs(before - now) > _VIEW_TOLERANCE:
                changed.append(
                    f"{term['key']} aspect: {term['aspect']} {_SIDES[0]}, and here the crop would keep {now:.0%} of "
                    f"the frame's height, not {before:.0%}"
                )
    return changed


def _first(count: int, term: dict[str, Any]) -> dict[str, Any]:
    cut = {fact: term[fact][:count] for fact in ("names", "units") if term.get(fact)}
    return {**term, **cut, "shape": [min(count, *term["shape"])]}


def _compare(label: str, wanted: dict[str, Any], given: dict[str, Any], facts: list[str]) -> list[str]:
    known = [fact for fact in facts if wanted.get(fact) and given.get(fact)]
    return [line for fact in known for line in differences(wanted[fact], given[fact], _SIDES, f"{label} ({fact})")]


def _rename_flag(contract: Contract, offer: Description, renamed: dict[str, str]) -> str:
    """The flag that pairs the cameras left over on each side, in order, if there are enough."""
    wanted = [term["key"] for term in contract["observations"] if term["key"].startswith(IMAGES)]
    cameras = {key: renamed.get(key, key) for key in offer["observations"] if key.startswith(IMAGES)}
    missing = [key for key in wanted if key not in cameras.values()]
    spare = [key for key, name in cameras.items() if name not in wanted]
    if not 0 < len(missing) <= len(spare):
        return ""
    mapping = json.dumps({**renamed, **dict(zip(spare, missing, strict=False))})
    return f"If only the name differs, add: --rename_map={shlex.quote(mapping)}"
