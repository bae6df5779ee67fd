"""The `staged` policy: its reference, and the run that makes one."""

import shutil

import numpy as np
import pytest
from conftest import ROOT, edit_json, run_command
from safetensors.numpy import load_file

from lerobot_bottle.cli import main
from lerobot_bottle.contract import stored
from lerobot_bottle.files import read_json
from lerobot_bottle.policies.player import trained
from lerobot_bottle.rollout import rollout
from lerobot_bottle.tasks.bottle_lift_g1 import BottleLiftG1Options
from lerobot_bottle.tasks.task import Outcome

G1, STAGED = "--env.type=bottle_lift_g1", "bottle_lift_g1_staged"
FOLDER = ROOT / "policies" / STAGED


def play(rule="", worlds=2):
    player = trained(FOLDER, BottleLiftG1Options(), rule=rule)
    task = player.env.make(worlds)
    return list(rollout(task, player.actor(task), range(2)))


def test_the_reference_lifts_at_any_batch_size_and_its_residual_can_be_switched_off():
    whole, alone, scripted = play(), play(worlds=1), play("zero_residual")
    assert all(episode.outcome is Outcome.SUCCESS for episode in whole + alone)
    assert np.allclose(whole[1].action[:200], alone[1].action[:200], atol=1e-3)
    assert np.array_equal(whole[0].action[:90], scripted[0].action[:90])
    assert np.ptp(scripted[0].action[-60:], axis=0).max() == 0
    assert np.abs(whole[0].action[-1] - scripted[0].action[-1])[7:].max() > 1e-3
    approach = stored.read(FOLDER)["policy"]["settings"]["parts"]["approach"]
    layers = [approach["tensors"][f"actor.{layer}.weight"] for layer in (0, 2, 4)]
    assert layers == ["[128, 24]", "[64, 128]", "[4, 64]"] and approach["policy"]["activation"] == "elu"


def test_lerobot_eval_runs_it_and_it_demonstrates_for_collect(tmp_path):
    run_command(
        "lerobot-eval",
        f"--policy.path={STAGED}",
        G1,
        "--eval.n_episodes=1",
        "--eval.batch_size=1",
        f"--output_dir={tmp_path}/eval",
    )
    assert read_json(tmp_path / "eval/eval_info.json")["overall"]["pc_success"] == 100
    cameras = ["--env.obs_type=pixels_agent_pos", "--env.observation_height=16", "--env.observation_width=16"]
    main(
        [
            "collect",
            G1,
            *cameras,
            f"--teacher={STAGED}",
            "--episodes=1",
            "--dataset.repo_id=me/g1",
            f"--dataset.root={tmp_path}/data",
        ]
    )
    assert "observation.images.head" in read_json(tmp_path / "data/meta/info.json")["features"]
    main(["audit", f"--dataset.root={tmp_path}/data", f"--output_dir={tmp_path}/audit"])


def test_what_does_not_fit_it_is_refused(tmp_path, refusal):
    assert "action (shape)" in refusal("evaluate", G1, "--env.hand=coupled", f"--policy.path={STAGED}")
    assert "ONNX cannot hold" in refusal("export", f"--policy.path={STAGED}")
    assert "full task" in refusal("run", "--env.type=bottle_lift", "--policy.type=staged")
    assert "does not fit" in refusal("run", G1, "--policy.approach=bottle_lift_ppo")
    swapped = shutil.copytree(FOLDER, tmp_path / "swapped")
    edit_json(swapped / "config.json", lambda c: c["parts"]["approach"]["observations"][1]["names"].reverse())
    assert "not the policy that its contract describes" in refusal("evaluate", G1, f"--policy.path={swapped}")
    stored.seal(swapped)
    (swapped / "report.json").unlink()
    assert "does not fit this approach stage" in refusal(
        "evaluate", G1, f"--policy.path={swapped}", f"--output_dir={tmp_path}/out"
    )


def test_a_run_trains_the_grasp_by_transfer_and_from_handovers_and_joins_the_stages(tmp_path):
    tiny = [
        "--policy.rollout_worlds=8",
        "--policy.rollout_steps=144",
        "--policy.rollout_repeat=1",
        "--policy.validation_episodes=1",
    ]
    flags = [G1, *tiny, "--steps=1", "--policy.masses=0.2", f"--policy.approach={STAGED}", "--test_episodes=1"]
    main(["run", *flags, f"--output_dir={tmp_path}"])
    trainings = read_json(tmp_path / "policy/train_config.json")["trainings"]
    assert list(trainings) == ["grasp_1_0.2kg", "grasp_handovers"] and str(tmp_path) not in str(trainings)
    assert trainings["grasp_handovers"]["env"]["handovers"] == "handovers.safetensors"
    assert load_file(tmp_path / "handovers.safetensors")["qpos"][:, 4] == pytest.approx(-0.25, abs=0.03)
    joined, reference = (load_file(folder / "model.safetensors") for folder in (tmp_path / "policy", FOLDER))
    assert all(
        np.array_equal(joined[name], values) == ("approach" in name)
        for name, values in reference.items()
        if "actor.0.weight" in name
    )
    assert "outer_gate_reached" in (tmp_path / "policy/README.md").read_text()
