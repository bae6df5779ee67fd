"""A bundle: a checkpoint that LeRobot loads, with its report and card, and nothing about the machine that made it."""

import shutil
from pathlib import Path

from lerobot_bottle.evaluation import report
from lerobot_bottle.files import read_json, write_json
from lerobot_bottle.release.card import render_card


def write_bundle(checkpoint: Path, result: report.Report, bundle: Path) -> None:
    """The folder `bundle` appears whole or not at all."""
    partial = bundle.with_name(f".{bundle.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    shutil.copytree(checkpoint, partial, copy_function=shutil.copyfile)
    config, training = read_json(partial / "config.json"), read_json(partial / "train_config.json")
    config["pretrained_path"] = training["policy"]["pretrained_path"] = None
    training["output_dir"] = training["dataset"]["root"] = training["env"]["cache_dir"] = None
    training["env"]["randomization"] = Path(training["env"]["randomization"]).name
    training["resume"] = False
    training.pop("checkpoint_path", None)
    write_json(partial / "config.json", config)
    write_json(partial / "train_config.json", training)
    write_json(partial / report.FILE, result)
    (partial / "README.md").write_text(render_card(partial), encoding="utf-8")
    partial.rename(bundle)
