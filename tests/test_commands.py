import sys

import av
import pytest
from conftest import ENV, REFERENCE

from lerobot_bottle.cli import main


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
        (["evalute"], "Valid: run, collect, import, audit"),
        (["evaluate", ENV, "--episods=3"], "'--episods'. Valid: --env.type"),
        (["evaluate", ENV, "--episodes=many"], "episodes"),
        (["evaluate", ENV, "--episodes=0"], "from 1 to 1,000,000"),
        (["evaluate", ENV, "--batch_size=0"], "from 1 to"),
        (["evaluate"], "--env.type. Valid: bottle_lift"),
        (["evaluate", "--env.type=bottle"], "Valid: bottle_lift"),
        (["evaluate", ENV, "--env.cameras=top"], "'top'. Valid: front, wrist"),
        (["evaluate", ENV, "--policy.path=nowhere"], "Valid: expert, zero, block_lift_act_lite"),
        (["evaluate", ENV, f"--policy.path={REFERENCE}", "--env.cameras=wrist"], "images.front is missing"),
        (["evaluate", ENV, f"--policy.path={REFERENCE}", "--env.servo=12v"], "--env.transfer=true"),
        (["evaluate", ENV, f"--policy.path={REFERENCE}", "--sample"], "no distribution to sample from"),
        (["evaluate", ENV, f"--policy.path={REFERENCE}", "--policy.rule=best"], "Valid: prefix, adaptive, ensemble"),
        (["compare", ENV], "--against.path"),
        (["select", ENV], "--policy.path"),
        (["suite", ENV, "--suite=all"], "Valid: one_at_a_time"),
        (["suite", ENV, "--env.randomization=wide"], "`conditions`"),
        (["audit", "--dataset.root=."], "no meta/info.json"),
        (["export"], "--policy.path"),
        (["publish", "--repo_id=me/x"], "--policy.path, or --dataset.repo_id"),
        (["publish", f"--policy.path={REFERENCE}", "--repo_id=x"], "NAMESPACE/NAME"),
        (["collect", ENV], "--dataset.repo_id="),
        (["run", ENV, "--policy.type=bc"], "Valid: act_lite, act"),
        (["run", ENV, "--policy.repo_id=me/x"], "uploads nothing"),
    ],
)
def test_bad_input_gets_a_short_error_and_leaves_nothing(args, message, refusal, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert message in refusal(*args)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_missing_servo_driver_is_named_with_its_fix(refusal, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "rustypot", None)
    for module in ("server", "bus"):
        monkeypatch.delitem(sys.modules, f"lerobot_bottle.hardware.emulator.{module}", raising=False)
    assert "make install-arm" in refusal("emulate", f"--output_dir={tmp_path}")
