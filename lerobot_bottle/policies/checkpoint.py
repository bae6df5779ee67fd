"""Finding a trained policy by folder, reference name or Hub repo id. Loads no torch."""

from pathlib import Path

from lerobot_bottle import contract
from lerobot_bottle.errors import UserError
from lerobot_bottle.files import shipped


def reference_policies() -> dict[str, Path]:
    return {path.parent.name: path.parent for path in sorted(shipped("policies").glob(f"*/{contract.FILE}"))}


def find_local(name: str) -> Path | None:
    """The folder with the policy's `config.json`, if it is on this machine."""
    given = Path(name).expanduser()
    # A run of ours, a run of LeRobot's and one of its checkpoints each hold a policy further down.
    for inside in (".", "policy", "pretrained_model", "checkpoints/last/pretrained_model"):
        if (given / inside / "config.json").is_file():
            return given / inside
    return reference_policies().get(name)


def locate(name: str, revision: str | None = None) -> Path:
    """As `find_local`, but a Hub repo is downloaded, and anything else refused."""
    if folder := find_local(name):
        return folder
    reason = ""
    if name.count("/") == 1 and not Path(name).expanduser().parent.exists():
        from huggingface_hub import snapshot_download

        try:
            return Path(snapshot_download(name, revision=revision, allow_patterns=["*.json", "*.safetensors"]))
        except (OSError, ValueError) as error:
            reason = f" The Hub said: {str(error).splitlines()[0]}"
    valid = ", ".join(["expert", "zero", *reference_policies()])
    raise UserError(f"No policy at {name!r}. Valid: {valid}, a checkpoint's folder or a Hub repo id.{reason}")


def read_contract(folder: Path) -> contract.Contract:
    if not (folder / contract.FILE).is_file():
        raise UserError(
            f"{folder} has no {contract.FILE}, so what its numbers mean is unknown. "
            "Train it with --env.type set, or run it with lerobot-eval."
        )
    return contract.read(folder / contract.FILE)
