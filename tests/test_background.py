"""Photographs and Gaussian-splat scans behind the simulated objects."""

import numpy as np
import pytest
from conftest import ENV
from PIL import Image

from lerobot_bottle.cli import main
from lerobot_bottle.errors import UserError
from lerobot_bottle.files import read_json
from lerobot_bottle.tasks import TaskOptions

RED, GREEN = (1, 0, 0), (0, 1, 0)
NAMES = ["x", "y", "z", "nx", "f_dc_0", "f_dc_1", "f_dc_2", "f_rest_0", "opacity"]
NAMES += ["scale_0", "scale_1", "scale_2", "rot_0", "rot_1", "rot_2", "rot_3"]


def write_scan(path, positions, color, size_m=(0.02,) * 3, quaternion=(1, 0, 0, 0), text=False, names=NAMES):
    rest = [0, *(np.array(color) - 0.5) * 2 * np.sqrt(np.pi), 0, 9, *np.log(size_m), *quaternion]
    rows = np.array([[*position, *rest] for position in positions], "<f4")[:, : len(names)]
    header = ["ply", f"format {'ascii' if text else 'binary_little_endian'} 1.0", f"element vertex {len(rows)}"]
    header += [*(f"property float {name}" for name in names), "end_header", ""]
    body = "".join(" ".join(map(str, row)) + "\n" for row in rows).encode() if text else rows.tobytes()
    path.write_bytes("\n".join(header).encode() + body)
    return path


def wall(x):
    return [(x, y, z) for y in np.arange(-0.3, 0.3, 0.015) for z in np.arange(0, 0.4, 0.015)]


def view(background="", task="bottle_lift", seeds=(0,), bottle=True):
    size = {"observation_height": 48, "observation_width": 64, "randomization": "none"}
    simulation = TaskOptions.from_dict({"type": task, "background": str(background), **size}).make(len(seeds))
    simulation.reset(np.array(seeds))
    if not bottle:
        simulation.bottle.remove(np.array([0]))
    return next(iter(simulation.images().values())).astype(int).squeeze()


def is_green(frame):
    return (frame[..., 1] > 230) & (frame[..., [0, 2]].max(axis=-1) < 25)


def test_objects_and_splats_hide_each_other(tmp_path):
    plain = view()
    bottle = (plain != view(bottle=False)).any(axis=2)
    behind, before = (view(write_scan(tmp_path / f"{x}.ply", wall(x), GREEN)) for x in (0.22, 0.47))
    assert bottle.sum() > 20 and np.array_equal(behind[bottle], plain[bottle]) and is_green(before)[bottle].all()
    assert is_green(behind).mean() > 0.2 and np.array_equal(behind[-5:], plain[-5:])
    under_the_table = view(write_scan(tmp_path / "low.ply", [(0.3, 0, -0.15)], GREEN))
    assert not is_green(under_the_table).any()


def test_a_placement_scales_turns_and_moves_the_scan(tmp_path):
    placed = view(write_scan(tmp_path / "direct.ply", [(0.4, 0.1, 0.2)], GREEN, (0.004, 0.06, 0.004)))
    write_scan(tmp_path / "raw.ply", [(1, 0, 0)], GREEN, (0.6, 0.04, 0.04), quaternion=(3, 0, 0, 0), text=True)
    (tmp_path / "room.yaml").write_text(
        "scan: raw.ply\nscale: 0.1\nrotation_deg: [0, 0, 90]\nposition_m: [0.4, 0, 0.2]\n"
    )
    assert np.abs(view(tmp_path / "room.yaml") - placed).max() <= 2
    rows, columns = np.nonzero(placed[..., 1] - placed[..., 0] > 80)
    assert np.ptp(columns) > 3 * np.ptp(rows)
    write_scan(tmp_path / "low.ply", [(0.3, 0, -0.15)], GREEN, (0.05,) * 3)
    (tmp_path / "room.yaml").write_text("scan: low.ply\ndraw_table: no\n")
    assert is_green(view(tmp_path / "room.yaml")).any()


@pytest.mark.parametrize("task", ["bottle_lift_ur5", "cup_pour"])
def test_photographs_replace_only_the_backdrop_and_differ_by_episode(task, tmp_path):
    for name, color in (("a.JPG", RED), ("b.png", GREEN)):
        Image.new("RGB", (300, 200), tuple(255 * part for part in color)).save(tmp_path / name)
    (tmp_path / "notes.txt").write_text("taken on Monday")
    plain, frames = view(task=task, seeds=range(8)), view(tmp_path, task, range(8))
    red, green = is_green(frames[..., [1, 0, 2]]), is_green(frames)
    assert 0.01 < (red | green).mean() < 0.6 and ((plain != frames).any(axis=3) & ~red & ~green).mean() < 0.001
    assert {(one.any(), other.any()) for one, other in zip(red, green, strict=True)} == {(True, False), (False, True)}


def test_a_phones_sideways_photograph_stands_upright(tmp_path):
    picture = Image.new("RGB", (300, 200), (255, 0, 0))
    picture.paste((0, 255, 0), (0, 0, 150, 100))
    picture.save(tmp_path / "upright.png")
    turned = Image.Exif()
    turned[274] = 6
    picture.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "sideways.png", exif=turned)
    assert np.array_equal(view(tmp_path / "sideways.png"), view(tmp_path / "upright.png"))


def test_a_dataset_records_the_backgrounds_hash_and_outlives_its_file(tmp_path):
    Image.new("RGB", (30, 20)).save(photo := tmp_path / "room.png")
    small = ["--env.observation_height=16", "--env.observation_width=16", "--episodes=1", "--dataset.repo_id=me/x"]
    main(["collect", ENV, f"--env.background={photo}", *small, f"--dataset.root={tmp_path}/data"])
    photo.unlink()
    assert read_json(tmp_path / "data/meta/lerobot_bottle.json")["env"]["background"].startswith("sha256:")
    main(["audit", f"--dataset.root={tmp_path}/data", f"--output_dir={tmp_path}"])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("missing.ply", None, "No background at"),
        ("room.splat", b"x", "Valid: .jpg"),
        ("room.jpg", b"not a picture", "not a readable photograph"),
        ("room.ply", b"solid mesh", "not a whole PLY"),
        ("cut.ply", "cut", "not a whole PLY"),
        ("cloud.ply", "cloud", "lacks f_dc_0"),
        ("room.yaml", b"scan: elsewhere.ply", "There is none at"),
        ("room.yaml", b"scan: room.yaml\nposition_m: 3", "three numbers"),
        ("room.yaml", b"scan: room.yaml\nposition: [0, 0, 0]", "Valid: scan, scale"),
    ],
)
def test_a_wrong_background_is_named(name, content, message, tmp_path):
    path = tmp_path / name
    if isinstance(content, str):
        whole = write_scan(path, wall(0.3), GREEN, names=NAMES[:4] if content == "cloud" else NAMES).read_bytes()
        content = whole[:-100] if content == "cut" else whole
    if content:
        path.write_bytes(content)
    with pytest.raises(UserError, match=message):
        view(path)
