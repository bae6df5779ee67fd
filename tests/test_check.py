"""`check` on an emulated desk whose true figures are known."""

import builtins
import json
import shlex

import numpy as np
import pytest
from conftest import run_command
from PIL import Image
from scipy.spatial.transform import Rotation

from lerobot_bottle.cli import main
from lerobot_bottle.errors import UserError
from lerobot_bottle.hardware.bench import board, poses
from lerobot_bottle.hardware.emulator.link import COMMANDS, ask, device_flags, launched, read_log
from lerobot_bottle.hardware.operator import Operator
from lerobot_bottle.tasks.bottle_lift import INFO, BottleLiftOptions
from lerobot_bottle.tasks.cell import write_cell

JOINTS = {
    "shoulder_pan": (-1, 0),
    "shoulder_lift": (1, -3),
    "elbow_flex": (1, 7),
    "wrist_flex": (1, 0),
    "wrist_roll": (1, 30),
}


@pytest.fixture(scope="module")
def desk(tmp_path_factory, calibration):
    cell = BottleLiftOptions(cell="another_desk").desk
    cell["joints"] = {joint: {"sign": sign, "offset_deg": offset} for joint, (sign, offset) in JOINTS.items()}
    write_cell(truth := tmp_path_factory.mktemp("truth") / "cell.yaml", cell)
    with launched(tmp_path_factory.mktemp("desk"), f"--env.cell={truth}", f"--follower={calibration}") as folder:
        yield folder


def flags(desk, out, **feeds):
    """`feeds` are the emulator's camera behind each name."""
    *arm, cameras = device_flags(desk, ("front", "wrist"), 480, 640)["robot"]
    own = json.loads(cameras.partition("=")[2])
    listed = {name: own[behind] for name, behind in feeds.items()} or own
    return ["check", *arm, f"--robot.cameras={json.dumps(listed)}", f"--output_dir={out}"]


@pytest.mark.arm
def test_it_recovers_the_desk_and_commands_nothing(desk, tmp_path):
    main([*flags(desk, tmp_path, wrist="wrist", front="front"), "--bottle.diameter_mm=65", "--servo=12v"])
    measured, true = (BottleLiftOptions(cell=str(path)) for path in (tmp_path / "cell.yaml", desk / "true_cell.yaml"))
    for name in INFO.cameras:
        ours, theirs = (options.info.cameras[name] for options in (measured, true))
        error = np.linalg.inv(board.camera_to_body(theirs)) @ board.camera_to_body(ours)
        assert np.linalg.norm(error[:3, 3]) < 0.01 and abs(ours.fovy_deg - theirs.fovy_deg) < 1
        # No picture tells a rolled wrist from a camera that is mounted askew, so that stays as judged by eye.
        assert np.degrees(Rotation.from_matrix(error[:3, :3]).magnitude()) < (2 if name == "front" else 2.5)
    for joint, (sign, offset) in JOINTS.items():
        assert measured.desk["joints"][joint] == {
            "sign": sign,
            "offset_deg": pytest.approx(offset, abs=2.2 if "roll" in joint else 1),
        }
    assert measured.desk["joints"]["gripper"] == true.desk["joints"]["gripper"]
    assert measured.servo == "12v" and measured.desk["bottle"] == {"diameter_mm": 65}
    assert not read_log(desk / COMMANDS)
    fitted = np.asarray(Image.open(tmp_path / "cameras_fitted.png"), dtype=float)
    assert np.abs(fitted[:, :400] - fitted[:, 400:800]).mean() < 6


@pytest.mark.arm
def test_swapped_feeds_show_in_the_preview_and_stop_the_survey(desk, tmp_path, refusal):
    ask(desk, "place_bottle")
    main([*flags(desk, tmp_path / "right"), "--poses=false", f"--cell={desk}/true_cell.yaml"])
    swapped = [*flags(desk, tmp_path / "swapped", front="wrist", wrist="front"), f"--cell={desk}/true_cell.yaml"]
    assert "feeds are swapped" in refusal(*swapped)
    right, wrong = (
        np.asarray(Image.open(tmp_path / name / "cameras.png"), dtype=float) for name in ("right", "swapped")
    )
    assert np.abs(wrong[:, :400] - wrong[:, 400:800]).mean() > 2 * np.abs(right[:, :400] - right[:, 400:800]).mean()
    assert not (tmp_path / "swapped/cell.yaml").exists()


@pytest.mark.arm
def test_the_contract_is_held_first_and_its_fix_works_when_pasted(desk, tmp_path, refusal):
    command = [*flags(desk, tmp_path, top="front", wrist="wrist"), "--poses=false"]
    message = refusal(*command)
    assert "observation.images.front is missing" in message and "observation.images.top" in message
    fix = shlex.split(message.split("add: ")[1])
    assert "30 for the policy, 15.0 here" in refusal(*command, *fix, "--fps=15")
    assert "percent_of_range" in refusal(*command, *fix, "--robot.use_degrees=false")
    main([*command, *fix])
    assert Image.open(tmp_path / "cameras.png").size == (1200, 600)


def test_a_joint_that_does_not_follow_the_poses_is_named():
    with pytest.raises(UserError, match="elbow_flex read"):
        poses.signs_and_offsets(poses.POSES * [1, 1, 0.1, 1, 1, 1])


def test_the_printed_board_has_its_stated_size(tmp_path, monkeypatch):
    pages, save = [], Image.Image.save
    monkeypatch.setattr(
        Image.Image, "save", lambda page, *args, **more: (pages.append(page), save(page, *args, **more))
    )
    main(["check", f"--output_dir={tmp_path}"])
    metres, pixels = board.find_corners(np.asarray(pages[0].convert("RGB")))
    assert len(metres) == 24 and np.allclose((pixels - pixels.mean(axis=0)) / 10_000, metres[:, :2], atol=2e-4)
    assert b"/MediaBox [ 0 0 841.8" in (tmp_path / "board.pdf").read_bytes()


def test_a_person_is_asked_until_they_say_yes_or_no(tmp_path, monkeypatch):
    answers = iter(["", "perhaps", " Y ", "no"])
    monkeypatch.setattr(builtins, "input", lambda _: next(answers))
    person = Operator(str(tmp_path / "port"))
    assert person.judge("Did it?") and not person.judge("Did it?")


@pytest.mark.arm
def test_real_camera_types_are_known_to_a_fresh_process(tmp_path, calibration):
    feed = {"type": "opencv", "index_or_path": f"{tmp_path}/none", "width": 640, "height": 480, "fps": 30}
    arm = [f"--robot.port={tmp_path}/port", "--robot.id=arm", f"--robot.calibration_dir={calibration.parent}"]
    cameras = f"--robot.cameras={json.dumps(dict.fromkeys(('front', 'wrist'), feed))}"
    assert "Could not connect on port" in run_command("lerobot-bottle", "check", *arm, cameras, ok=False, cwd=tmp_path)
