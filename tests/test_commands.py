import shutil
from pathlib import Path

import av
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lerobot.utils.eval_stats import success_summary

from lerobot_bottle import contract
from lerobot_bottle.cli import main
from lerobot_bottle.errors import UserError
from lerobot_bottle.evaluation.report import wilson95
from lerobot_bottle.files import read_json, sha256
from lerobot_bottle.policies.checkpoint import read_contract, reference_policies
from lerobot_bottle.release.card import render_card
from lerobot_bottle.tasks.bottle_lift import BottleLiftOptions

ENV = "--env.type=bottle_lift"
REFERENCE = "bottle_lift_act_lite"


def evaluate(folder, policy, episodes, *flags):
    main(["evaluate", ENV, f"--policy.path={policy}", f"--episodes={episodes}", f"--output_dir={folder}", *flags])
    return read_json(folder / "report.json")


def test_the_report_counts_each_episode_once(tmp_path):
    report = evaluate(tmp_path, "expert", 40, "--seed=20000", "--env.disturbances=true", "--batch_size=16")
    assert [trial["seed"] for trial in report["trials"]] == list(range(20_000, 20_040))
    assert sum(report["outcomes"].values()) == report["episodes"] == 40 and len(report["outcomes"]) > 1
    assert report["wilson95"][0] < report["successes"] / 40 < report["wilson95"][1]
    for groups in report["groups"].values():
        assert sum(group["episodes"] for group in groups.values()) == 40
        assert sum(group["successes"] for group in groups.values()) == report["successes"]


@given(st.integers(1, 300), st.floats(0, 1))
def test_the_interval_is_the_one_that_lerobot_eval_prints(episodes, rate):
    successes = round(rate * episodes)
    theirs = success_summary([True] * successes + [False] * (episodes - successes))["pc_success_ci95"]
    assert [100 * end for end in wilson95(successes, episodes)] == pytest.approx(theirs, abs=0.01)


def test_a_policys_episodes_do_not_depend_on_the_batch(tmp_path):
    reports = [evaluate(tmp_path / str(size), REFERENCE, 10, f"--batch_size={size}") for size in (1, 3, 10)]
    outcomes = [[(trial["seed"], trial["outcome"]) for trial in report["trials"]] for report in reports]
    assert outcomes[0] == outcomes[1] == outcomes[2]


@pytest.mark.parametrize("name", reference_policies())
def test_a_reference_policy_is_small_current_and_as_good_as_its_report(name, tmp_path):
    folder = reference_policies()[name]
    stored = read_json(folder / "report.json")
    assert (folder / "model.safetensors").stat().st_size < 5e6
    assert stored["policy"]["sha256"] == sha256(folder / "model.safetensors")
    assert Path(f"model_cards/{name}.md").read_text() == render_card(folder, name)
    assert (
        evaluate(tmp_path, name, 40)["successes"] >= sum(t["outcome"] == "success" for t in stored["trials"][:40]) - 2
    )


def test_the_reference_policy_takes_a_real_cameras_aspect(tmp_path):
    assert (
        evaluate(tmp_path, REFERENCE, 8, "--env.observation_height=120", "--env.observation_width=160")["successes"]
        >= 7
    )


def test_view_writes_a_video_without_a_display(tmp_path):
    main(["view", ENV, "--episodes=1", f"--output_dir={tmp_path}"])
    with av.open(tmp_path / "video.mp4") as video:
        frames = [frame.to_ndarray(format="rgb24") for frame in video.decode()]
    assert len(frames) > 90 and abs(frames[0].astype(int) - frames[-1]).mean() > 2


def test_list_and_help(capsys):
    main(["list"])
    main([])
    with pytest.raises(SystemExit):
        main(["evaluate", "--help"])
    printed = capsys.readouterr().out
    assert all(word in printed for word in (REFERENCE, "my_desk", "collect", "--env.servo", "--policy.path"))


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["evalute"], "Valid: run, collect, evaluate"),
        (["evaluate", ENV, "--episods=3"], "'--episods'. Valid: --env.type"),
        (["evaluate", ENV, "--episodes=many"], "episodes"),
        (["evaluate", ENV, "--episodes=0"], "from 1 to 1,000,000"),
        (["evaluate", ENV, "--batch_size=0"], "from 1 to"),
        (["evaluate"], "--env.type. Valid: bottle_lift"),
        (["evaluate", "--env.type=bottle"], "Valid: bottle_lift"),
        (["evaluate", ENV, "--env.cameras=top"], "'top'. Valid: front, wrist"),
        (["evaluate", ENV, "--policy.path=nowhere"], f"Valid: expert, zero, {REFERENCE}"),
        (["evaluate", ENV, f"--policy.path={REFERENCE}", "--env.cameras=wrist"], "images.front is missing"),
        (["evaluate", ENV, f"--policy.path={REFERENCE}", "--env.servo=12v"], "--env.transfer=true"),
        (["collect", ENV], "--dataset.repo_id="),
        (["run", ENV, "--policy.type=bc"], "Valid: act_lite, act"),
        (["run", ENV, "--policy.repo_id=me/x"], "uploads nothing"),
    ],
)
def test_bad_input_gets_a_short_error_and_leaves_nothing(args, message, refusal, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert message in refusal(*args)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_report_is_never_overwritten(tmp_path, refusal):
    first = evaluate(tmp_path, "zero", 2)
    assert "exists" in refusal("evaluate", ENV, f"--output_dir={tmp_path}")
    assert read_json(tmp_path / "report.json") == first and first["outcomes"] == {"timeout": 2}


def test_weights_that_the_contract_does_not_describe_are_refused(tmp_path, refusal):
    weights = shutil.copytree(reference_policies()[REFERENCE], tmp_path / "policy") / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + b"\1\2\3\4")
    assert "not the file" in refusal("evaluate", ENV, f"--policy.path={weights.parent}", f"--output_dir={tmp_path}")


@given(st.permutations(range(6)))
def test_a_contract_accepts_its_own_joint_order_and_no_other(order):
    env, agreed = BottleLiftOptions().describe(), read_contract(reference_policies()[REFERENCE])
    env["action"]["names"] = [env["action"]["names"][index] for index in order]
    if order == sorted(order):
        contract.check(agreed, env, transfer=False)
    else:
        with pytest.raises(UserError, match="action names"):
            contract.check(agreed, env, transfer=True)
