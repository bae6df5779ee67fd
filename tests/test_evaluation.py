"""`evaluate`, `compare`, `suite` and `select`."""

import shutil

import av
import numpy as np
import pandas as pd
import pytest
from conftest import ENV, REFERENCE, ROOT, edit_json, run_command
from safetensors.numpy import load_file, save_file

from lerobot_bottle.cli import main
from lerobot_bottle.contract import stored
from lerobot_bottle.evaluation import assess, report, suite
from lerobot_bottle.files import read_json, sha256
from lerobot_bottle.rollout import HoldStill
from lerobot_bottle.tasks.bottle_lift import INFO, BottleLiftOptions


def evaluate(folder, policy, episodes, *flags):
    quick = [] if "--videos" in flags else ["--videos=false", "--baselines=false"]
    main(
        ["evaluate", ENV, f"--policy.path={policy}", f"--episodes={episodes}", f"--output_dir={folder}", *quick, *flags]
    )
    return read_json(folder / "report.json")


@pytest.fixture(scope="module")
def shoved(tmp_path_factory):
    """The reference policy where it fails often, and in several ways."""
    folder = tmp_path_factory.mktemp("shoved")
    evaluate(folder, REFERENCE, 40, "--seed=20000", "--env.disturbances=true", "--batch_size=16", "--videos")
    return folder


def test_the_report_counts_each_episode_once(shoved):
    result = read_json(shoved / "report.json")
    assert [trial["seed"] for trial in result["trials"]] == list(range(20_000, 20_040))
    assert sum(result["outcomes"].values()) == result["episodes"] == 40 and len(result["outcomes"]) > 1
    assert result["wilson95"][0] < result["successes"] / 40 < result["wilson95"][1]
    for groups in result["groups"].values():
        assert sum(group["episodes"] for group in groups.values()) == 40
        assert sum(group["successes"] for group in groups.values()) == result["successes"]


def test_it_has_baselines_latency_and_a_video_of_each_outcome(shoved, tmp_path):
    result = read_json(shoved / "report.json")
    expert = evaluate(tmp_path, "expert", 40, "--seed=20000", "--env.disturbances=true")
    assert result["baselines"]["expert"]["outcomes"] == expert["outcomes"] and expert["latency_ms"] is None
    assert result["baselines"]["zero"]["successes"] == 0 and "sampled" not in result
    ms = result["latency_ms"]
    assert 0 < ms["p50"] <= ms["p95"] <= ms["p99"] <= ms["max"] and ms["control_period"] == 33.333
    assert {path.stem for path in shoved.glob("videos/*.mp4")} == result["outcomes"].keys()
    with av.open(shoved / "videos/success.mp4") as video:
        assert video.streams.video[0].frames > 40


def test_separate_code_finds_the_same_successes_in_the_trajectories_and_notices_a_lie(shoved, tmp_path):
    recheck = ["python", ROOT / "scripts/recheck.py", shoved / "report.json"]
    successes = read_json(shoved / "report.json")["successes"]
    assert f"{successes} successes in 40" in run_command(*recheck, shoved / "trajectories.parquet")
    steps = pd.read_parquet(shoved / "trajectories.parquet")
    steps.assign(arm_overlap_m=np.where(steps.step == 5, 1e-4, 0)).to_parquet(tmp_path / "touched.parquet")
    assert "disagrees" in run_command(*recheck, tmp_path / "touched.parquet", ok=False)


def test_a_policys_episodes_do_not_depend_on_the_batch(tmp_path):
    reports = [evaluate(tmp_path / str(size), REFERENCE, 10, f"--batch_size={size}") for size in (1, 3, 10)]
    outcomes = [[(trial["seed"], trial["outcome"]) for trial in result["trials"]] for result in reports]
    assert outcomes[0] == outcomes[1] == outcomes[2]


def test_the_reference_policy_takes_a_real_cameras_aspect(tmp_path):
    size = ["--env.observation_height=120", "--env.observation_width=160"]
    assert evaluate(tmp_path, REFERENCE, 8, *size)["successes"] >= 7


class Overreach(HoldStill):
    def act(self):
        """Past the gripper's limit on every other step, and broken once a later batch begins."""
        assert self._task.seeds[0] < 2, "broke"
        return self._start + np.outer(self._task.control_step % 2, [0, 0, 0, 0, 0, 200])


def test_clipping_is_measured_and_an_unfinished_evaluation_leaves_no_report(tmp_path):
    player = report.Player(BottleLiftOptions(), Overreach, {"type": "test"})
    assert report.score(player, range(2), "")["metrics"]["clipped_share"] == 0.5
    with pytest.raises(AssertionError, match="broke"):
        assess.assess(player, range(4), tmp_path, batch_size=2)
    assert not list(tmp_path.iterdir())


def test_a_report_is_never_overwritten(tmp_path, refusal):
    first = evaluate(tmp_path, "zero", 2)
    assert "exists" in refusal("evaluate", ENV, f"--output_dir={tmp_path}")
    assert read_json(tmp_path / "report.json") == first and first["outcomes"] == {"timeout": 2}


def test_sampled_actions_are_reported_apart(state_run, tmp_path):
    plain, both = evaluate(tmp_path / "a", state_run, 4), evaluate(tmp_path / "b", state_run, 4, "--sample")
    assert both["trials"] == plain["trials"] and both["sampled"]["episodes"] == 4
    from lerobot_bottle.policies.checkpoint import locate
    from lerobot_bottle.policies.player import trained

    player = trained(locate(str(state_run)), BottleLiftOptions(), sample=True)
    task = player.env.make(1)
    task.reset(np.array([0]))
    assert not np.allclose(player.actor(task).act(), player.sampler(task).act())


def test_compare_pairs_a_stored_report_with_a_fresh_policy(shoved, tmp_path, refusal, capsys):
    flags = ["compare", ENV, "--policy.path=zero", f"--against.path={shoved}/report.json", f"--output_dir={tmp_path}"]
    assert "env.disturbances: False in the first, True in the second" in refusal(*flags)
    main([*flags, "--env.disturbances=true"])
    won = read_json(shoved / "report.json")["successes"]
    result = read_json(tmp_path / "comparison.json")
    assert result["table"] == {"both": 0, "only_first": 0, "only_second": won, "neither": 40 - won}
    assert result["p_value"] == pytest.approx(2 / 2**won) and "The second is better" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda r: r.update(successes=40), "successes: 40 stated"),
        (lambda r: r["trials"].pop(5), "episodes: 40 stated, 39 by its trials"),
        (lambda r: r["trials"][5].update(seed=20_004), "a gap or a repeat"),
        (lambda r: r.pop("trials"), "not a whole report"),
    ],
)
def test_a_report_that_contradicts_itself_is_refused(shoved, tmp_path, refusal, change, message):
    edit_json(path := shutil.copyfile(shoved / "report.json", tmp_path / "report.json"), change)
    assert message in refusal("compare", ENV, f"--policy.path={path}", f"--against.path={path}")


def test_the_shipped_suite_varies_one_family_at_a_time_on_the_same_starts():
    conditions, seeds = suite.read_conditions("one_at_a_time", INFO), np.arange(5)
    draws = {k: BottleLiftOptions(randomization=v).make_randomization().draw(seeds) for k, v in conditions.items()}
    for family in {r.family for r in INFO.ranges.values()}:
        varied = {r.family for name, r in INFO.ranges.items() if (draws[family][name] != draws["nominal"][name]).any()}
        assert varied == {family}
    assert conditions["wide"] == "wide"


def test_a_suite_gives_what_evaluate_gives_in_each_condition(tmp_path):
    (tmp_path / "mine.yaml").write_text("families: [light]\nconditions:\n  lead: {ranges: {bottle_mass_kg: [1, 1]}}\n")
    flags = [f"--suite={tmp_path}/mine.yaml", "--episodes=6", f"--output_dir={tmp_path}"]
    main(["suite", ENV, f"--policy.path={REFERENCE}", *flags])
    light, lead = read_json(tmp_path / "suite.json")["conditions"].values()
    assert light["policy"]["successes"] >= 5 and light["expert"]["successes"] == 6 and lead["expert"]["successes"] == 0
    (tmp_path / "lead.yaml").write_text("ranges: {bottle_mass_kg: [1, 1]}")
    alone = evaluate(tmp_path, REFERENCE, 6, f"--env.randomization={tmp_path}/lead.yaml")
    assert lead["policy"] == report.brief(alone) and (tmp_path / "suite.png").is_file()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("family: all", "Valid: families, scale"),
        ("families: [lihgt]", "'lihgt'. Valid: bottle_position"),
        ("conditions: {a: {scale: {light: much}}}", "must be a number"),
        ("conditions: {a: other.yaml}", "Valid: none, default, wide"),
        ("", "holds no settings"),
        ("scale: 2", "number of conditions"),
    ],
)
def test_a_wrong_suite_is_refused_before_anything_is_played(text, message, tmp_path, refusal):
    (tmp_path / "mine.yaml").write_text(text)
    assert message in refusal("suite", ENV, f"--suite={tmp_path}/mine.yaml", f"--output_dir={tmp_path}/out")


def test_select_freezes_the_best_by_rollouts_and_not_the_last(bundle, tmp_path, refusal):
    good, bad = (shutil.copytree(bundle, tmp_path / f"run/checkpoints/{step}/pretrained_model") for step in ("1", "2"))
    save_file(load_file(bad / stored.WEIGHTS) | {"action_scaler.scale": np.zeros(6, "f")}, bad / stored.WEIGHTS)
    (tmp_path / "run/checkpoints/last").symlink_to("2")
    for folder in (good, bad):
        edit_json(folder / "config.json", lambda config: config.update(execution="prefix", n_action_steps=1))
        stored.seal(folder)
    flags = ["select", ENV, f"--policy.path={tmp_path}/run", "--episodes=4", f"--output_dir={tmp_path}/best"]
    assert "validation seeds alone" in refusal(*flags, "--seed=9998")
    main([*flags, "--rules=prefix:12,prefix:1"])
    selection = read_json(tmp_path / "best/selection.json")
    assert [entry["checkpoint"] for entry in selection["ranking"]] == ["1", "1", "2"]
    first, second, last = selection["ranking"]
    assert first["successes"] >= second["successes"] > last["successes"] and first["policy"] == selection["policy"]
    assert {entry["policy"]["execution"]["n_action_steps"] for entry in (first, second)} == {1, 12}
    assert selection["policy"]["sha256"] == sha256(good / stored.WEIGHTS)
    assert evaluate(tmp_path, tmp_path / "best", 2)["policy"] == selection["policy"]
    assert "exists" in refusal(*flags)
