"""Makes the bundle of a `lerobot-bottle run` a reference policy, and writes every reference policy's card.

python scripts/update_reference.py [RUN_FOLDER]
"""

import shutil
import sys
from pathlib import Path

from lerobot_bottle.contract.stored import CONFIG
from lerobot_bottle.evaluation import report
from lerobot_bottle.files import read_json, write_json
from lerobot_bottle.policies.checkpoint import reference_policies
from lerobot_bottle.release.bundle import copy_bundle
from lerobot_bottle.release.card import render_card

ROOT = Path(__file__).parents[1]


def adopt(bundle: Path) -> None:
    result = report.read(bundle / report.FILE)
    target = ROOT / "policies" / f"{result['env']['type']}_{result['policy']['type']}"
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir(parents=True)
    copy_bundle(bundle, target)
    write_json(target / CONFIG, read_json(target / CONFIG) | {"license": "apache-2.0"})


def card(name: str) -> str:
    return render_card(reference_policies()[name], name, f"../policies/{name}/")


if __name__ == "__main__":
    for run in sys.argv[1:]:
        adopt(Path(run) / "policy")
    for name in reference_policies():
        (ROOT / "model_cards" / f"{name}.md").write_text(card(name), encoding="utf-8")
