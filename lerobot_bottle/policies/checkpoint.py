"""Finding a trained policy by folder, reference name or Hub repo id. Loads no torch."""

from pathlib import Path

from lerobot_bottle.contract import FILE
from lerobot_bottle.contract.stored import CONFIG, PROCESSORS, WEIGHTS
from lerobot_bottle.errors import UserError
from lerobot_bottle.files import shipped

CONTRACT_STEP = "lerobot_bottle_contract"
BEST = "best"
"""Beside LeRobot's link `last`, in a run whose checkpoints are validated as they are saved."""

_MARKS = {PROCESSORS[0]: CONTRACT_STEP, FILE: "lerobot_env_bottle"}


def reference_policies() -> dict[str, Path]:
    return {path.parent.name: path.parent for path in sorted(shipped("policies").glob(f"*/{FILE}"))}


def find_local(name: str) -> Path | None:
    """The folder with the policy's files, if it is on this machine."""
    given = Path(name).expanduser()
    # A run of ours, a run of LeRobot's and one of its checkpoints each hold a policy further down.
    for inside in (".", "policy", "pretrained_model", *(f"checkpoints/{c}/pretrained_model" for c in (BEST, "last"))):
        if any((given / inside / file).is_file() for file in (CONFIG, WEIGHTS)):
            return given / inside
    return reference_policies().get(name)


def _download(name: str, revision: str | None, patterns: list[str]) -> Path:
    from huggingface_hub import snapshot_download

    if name.count("/") != 1 or Path(name).expanduser().exists():
        raise FileNotFoundError(f"No folder there holds a {CONFIG}.")
    return Path(snapshot_download(name, revision=revision, allow_patterns=patterns, ignore_patterns="*/*"))


def locate(name: str, revision: str | None = None) -> Path:
    """As `find_local`, but a Hub repo is downloaded, and anything else refused."""
    try:
        return find_local(name) or _download(name, revision, ["*.json", "*.safetensors"])
    except (OSError, ValueError) as error:
        valid = ", ".join(["expert", "zero", *reference_policies()])
        reason = str(error).splitlines()[0]
        raise UserError(f"No policy at {name!r}. {reason} Valid: {valid}, a folder or a Hub repo id.") from None


def is_ours(name: str, revision: str | None = None) -> bool:
    """Whether the policy was saved with a contract, even if that has gone missing since."""
    try:
        folder = find_local(name) or _download(name, revision, list(_MARKS))
    except (OSError, ValueError):
        return False  # LeRobot says what is wrong with it.
    return any(mark.encode() in path.read_bytes() for file, mark in _MARKS.items() for path in folder.glob(file))


def checkpoints(run: Path) -> list[Path]:
    """A training run's whole checkpoints, oldest first: LeRobot moves the link `last` only when one is written."""
    for last in (run / "checkpoints/last", run / "train/checkpoints/last"):
        if last.exists():
            steps = sorted(path for path in last.parent.iterdir() if path.name.isdigit())
            newest = last.resolve().name  # Still `last`, which sorts after digits, in a copy that lost its links.
            return [path / "pretrained_model" for path in steps if path.name <= newest]
    return []
