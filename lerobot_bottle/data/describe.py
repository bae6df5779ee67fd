"""What a LeRobot dataset says about itself, for a contract."""

from itertools import chain
from pathlib import Path
from typing import Any

from lerobot_bottle.contract import PROVENANCE, Description
from lerobot_bottle.data import COUNTS, FORMAT_VERSION, manifest
from lerobot_bottle.errors import UserError
from lerobot_bottle.files import read_json, read_versioned


def read_info(root: Path) -> dict[str, Any]:
    if not (root / "meta/info.json").is_file():
        raise UserError(
            f"No LeRobot dataset at {root}, which has no meta/info.json. Give its folder as --dataset.root."
        )
    info = read_json(root / "meta/info.json")
    if not str(info.get("codebase_version")).startswith("v3."):
        raise UserError(f"{root} is in format {info.get('codebase_version')}. Convert it to v3.0 with LeRobot first.")
    return info


def provenance(root: Path) -> dict[str, Any] | None:
    """How the dataset was made, if `collect` or `import` made it."""
    path = Path(root) / PROVENANCE
    return read_versioned(path, FORMAT_VERSION) if path.is_file() else None


def simulated(root: Path) -> dict[str, Any] | None:
    """The provenance of a dataset with scripted episodes."""
    made = provenance(root)
    return made if made and "env" in made else None


def feature_names(feature: dict[str, Any]) -> list[str] | None:
    names = feature.get("names")
    return list(chain(*names.values())) if isinstance(names, dict) else names  # Older datasets group them.


def describe_dataset(root: Path, features: dict[str, Any], fps: float) -> Description:
    """Our datasets carry their env's description. Others tell their names and rate, and nothing is guessed."""
    if made := provenance(root):
        return made["description"]
    terms: dict[str, dict[str, Any]] = {}
    for key, feature in features.items():
        shape, names = list(feature["shape"]), feature_names(feature)
        if feature["dtype"] in ("image", "video"):
            terms[key] = {"shape": shape if shape[0] == 3 else [shape[2], *shape[:2]]}
        else:
            terms[key] = {"shape": shape, "names": names if names and len(names) == shape[0] else None, "units": None}
    observations = {key: term for key, term in terms.items() if key.startswith("observation.")}
    return {"fingerprint": None, "rates_hz": {"control": fps}, "observations": observations, "action": terms["action"]}


def summarize_dataset(meta: Any) -> dict[str, Any]:
    """From LeRobot's metadata object."""
    repo_id = None if Path(meta.repo_id).is_absolute() else meta.repo_id
    summary = {"repo_id": repo_id, "episodes": meta.total_episodes, "frames": meta.total_frames}
    if made := simulated(meta.root):
        attempted, first = read_json(Path(meta.root) / COUNTS)["attempted"], made["first_seed"]
        seeds = {"first": first, "last": first + attempted - 1}
        summary |= {"attempted": attempted, "seeds": seeds, "randomization": made["env"]["randomization"]}
        summary |= {key: made[key] for key in made.keys() & {"teacher", "recordings"}}
        summary |= manifest.summary(Path(meta.root))
    return summary
