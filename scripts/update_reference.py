"""Makes the bundle of a `lerobot-bottle run` a reference policy, and writes every reference policy's card and picture.

python scripts/update_reference.py [RUN_FOLDER]
"""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

from PIL import Image

from lerobot_bottle import contract
from lerobot_bottle.files import read_json
from lerobot_bottle.policies.actor import actor_factory
from lerobot_bottle.policies.checkpoint import read_contract, reference_policies
from lerobot_bottle.release.card import render_card
from lerobot_bottle.rollout import rollout
from lerobot_bottle.tasks import TaskOptions
from lerobot_bottle.video import watch

ROOT = Path(__file__).parents[1]
EVERY = 3


def adopt(bundle: Path) -> None:
    result = read_json(bundle / "report.json")
    target = ROOT / "policies" / f"{result['env']['type']}_{result['policy']['type']}"
    shutil.copytree(bundle, target, dirs_exist_ok=True, ignore=shutil.ignore_patterns("README.md"))


def picture(folder: Path, path: Path) -> None:
    """One episode in the nominal scene, and the first two of the test."""
    options = TaskOptions.from_dict(
        read_json(folder / "report.json")["env"] | contract.env_options(read_contract(folder))
    )
    frames = []
    for randomization, seeds in (("none", [10_002]), ("default", [10_000, 10_001])):
        task = replace(options, randomization=randomization).make(len(seeds))
        episodes = list(rollout(task, actor_factory(folder)(task), seeds))
        frames += map(Image.fromarray, watch(task, episodes, EVERY))
    duration_ms = 1000 * EVERY // options.info.fps
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=duration_ms, loop=0, quality=55)


if __name__ == "__main__":
    for run in sys.argv[1:]:
        adopt(Path(run) / "policy")
    for name, folder in reference_policies().items():
        (ROOT / "model_cards" / f"{name}.md").write_text(render_card(folder, name), encoding="utf-8")
        picture(folder, ROOT / "docs" / f"{name}.webp")
