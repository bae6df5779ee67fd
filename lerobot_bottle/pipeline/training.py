"""One `lerobot-train` in a folder of a run."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from lerobot_bottle.errors import UserError
from lerobot_bottle.files import read_json
from lerobot_bottle.policies.checkpoint import checkpoints
from lerobot_bottle.release.bundle import TRAINING


def announce(stage: str) -> None:
    print(f"\n== {stage}", file=sys.stderr)


def train(given: dict[str, Any], out: Path) -> None:
    """Into `out/train`, carrying on from its last checkpoint."""
    flags = {**given, "--env.cache_dir": out / "demonstrations", "--trackio.enable": False}
    if done := checkpoints(out):
        config = read_json(done[-1] / TRAINING)
        if int(done[-1].parent.name) >= config["steps"]:
            return
        data = out / "demonstrations" / Path(config["dataset"]["root"]).name  # The run may have been moved since.
        flags = {"--config_path": done[-1] / TRAINING, "--resume": True, "--dataset.root": data}
        flags["--env.cache_dir"] = data.parent
    else:
        shutil.rmtree(out / "train", ignore_errors=True)  # At most half a checkpoint, which LeRobot would stop at.
    flags["--output_dir"] = out / "train"
    args = [f"{name}={json.dumps(value) if isinstance(value, bool) else value}" for name, value in flags.items()]
    if subprocess.run([sys.executable, "-m", "lerobot.scripts.lerobot_train", *args]).returncode:
        raise UserError("lerobot-train stopped, for the reason above. The same command carries on from its last save.")
