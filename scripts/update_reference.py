"""Makes reference policies anew, and writes every reference policy's card.

python scripts/update_reference.py [NAME | RUN_FOLDER]...

A reference's NAME is trained from nothing under outputs/references. A finished run is adopted as it is.
"""

import shutil
import sys
from pathlib import Path

from lerobot_bottle.cli import main
from lerobot_bottle.contract.stored import CONFIG
from lerobot_bottle.evaluation import report, suite
from lerobot_bottle.files import read_json, write_json
from lerobot_bottle.policies.checkpoint import reference_policies
from lerobot_bottle.release.bundle import copy_bundle
from lerobot_bottle.release.card import render_card

ROOT = Path(__file__).parents[1]
SUITES = {
    **dict.fromkeys(("bottle_lift_act_lite", "bottle_lift_ppo"), "one_at_a_time"),
    "bottle_lift_ur5_act_lite": "ur5_scene_changes",
}


def retrain(name: str) -> Path:
    old, run = report.read(reference_policies()[name] / report.FILE), ROOT / "outputs/references" / name
    main(["run", f"--env.type={old['env']['type']}", f"--policy.type={old['policy']['type']}", f"--output_dir={run}"])
    return run


def adopt(bundle: Path) -> None:
    result = report.read(bundle / report.FILE)
    target = ROOT / "policies" / f"{result['env']['type']}_{result['policy']['type']}"
    if target.name in SUITES and not (bundle / suite.FILE).is_file():
        flags = [f"--env.type={result['env']['type']}", f"--suite={SUITES[target.name]}"]
        main(["suite", *flags, f"--policy.path={bundle}", f"--output_dir={bundle}"])
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir(parents=True)
    copy_bundle(bundle, target)
    write_json(target / CONFIG, read_json(target / CONFIG) | {"license": "apache-2.0"})


def card(name: str) -> str:
    return render_card(reference_policies()[name], name, f"../policies/{name}/")


if __name__ == "__main__":
    for given in sys.argv[1:]:
        adopt((retrain(given) if given in reference_policies() else Path(given)) / "policy")
    for name in reference_policies():
        (ROOT / "model_cards" / f"{name}.md").write_text(card(name), encoding="utf-8")
