"""The docs' example of a task in another package."""

import os

from conftest import ROOT, run_command

from lerobot_bottle.files import read_json

EXAMPLE = ROOT / "examples/ball_touch"


def test_a_short_package_gets_collection_training_evaluation_and_a_card(tmp_path):
    assert (
        sum(len(path.read_text().splitlines()) for path in EXAMPLE.rglob("*") if path.suffix in (".py", ".toml")) < 150
    )
    run_command("uv", "pip", "install", "--no-deps", "--target", tmp_path / "site", EXAMPLE)
    small = ["--episodes=4", "--steps=2", "--validation_episodes=1", "--test_episodes=4", "--policy.n_action_steps=16"]
    env = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    run_command("lerobot-bottle", "run", "--env.type=ball_touch", *small, f"--output_dir={tmp_path}/run", env=env)
    scores = read_json(tmp_path / "run/policy/report.json")["baselines"]
    assert (scores["expert"]["successes"], scores["zero"]["successes"]) == (4, 0)
    assert "The ball cannot be felt." in (tmp_path / "run/policy/README.md").read_text()
