import struct

import gymnasium as gym
import numpy as np
import pytest
from conftest import run_command
from gymnasium.utils.env_checker import check_env

import lerobot_bottle  # noqa: F401
from lerobot_bottle.errors import UserError
from lerobot_bottle.tasks.bottle_lift import BottleLiftOptions

ID = "lerobot_bottle/BottleLift-v0"
STATE = {"obs_type": "environment_state_agent_pos"}


@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")
@pytest.mark.parametrize("options", [STATE, {"observation_height": 24, "observation_width": 32}])
def test_gymnasiums_checker(options):
    env = gym.make(ID, **options)
    check_env(env.unwrapped)
    assert env.metadata["render_fps"] == 30


def test_a_batch_shows_what_single_envs_show():
    size = {"observation_height": 30, "observation_width": 40}
    batch, single = gym.make_vec(ID, 3, **size), gym.make(ID, **size)
    first, _ = batch.reset(seed=7)
    together = batch.step(first["agent_pos"] + 2)[0]
    single.reset(seed=9)
    alone = single.step(first["agent_pos"][2] + 2)[0]
    assert together in batch.observation_space and alone["pixels"]["wrist"].shape == (30, 40, 3)
    np.testing.assert_array_equal(alone["agent_pos"], together["agent_pos"][2])
    for camera in ("front", "wrist"):
        np.testing.assert_array_equal(alone["pixels"][camera], together["pixels"][camera][2])


def test_a_finished_world_restarts_on_the_next_step_from_a_training_seed():
    env = gym.make_vec(ID, 2, **STATE)
    still = env.reset(seed=10_000)[0]["agent_pos"]
    ends = [env.step(still)[2:4] for _ in range(300)]
    assert not np.any(ends[:-1]) and ends[-1][1].all() and not ends[-1][0].any()
    *_, terminated, truncated, info = env.step(still)
    assert not (terminated | truncated).any() and (info["seed"] >= 1_000_000).all()


def test_a_world_that_has_ended_keeps_its_frames_while_the_others_go_on():
    env = gym.make_vec(ID, 2, autoreset_mode="Disabled", max_episode_steps=2, cameras="wrist")
    action = env.reset(seed=0)[0]["agent_pos"] + 5
    env.step(action)
    first = env.reset(options={"reset_mask": np.array([False, True])})[0]["pixels"]["wrist"]
    for _ in range(3):
        frames = env.step(action)[0]["pixels"]["wrist"]
        np.testing.assert_array_equal(frames, env.unwrapped.simulation.images()["wrist"])
        assert (frames != first).any()


def test_the_bottle_is_drawn_in_its_colour_and_size():
    def blue_pixels(radius):
        ranges = {"bottle_radius_m": [radius, radius]}
        env = gym.make(ID, randomization={"base": "none", "ranges": ranges}, cameras="front")
        red, _, blue = env.reset(seed=0)[0]["pixels"]["front"].astype(int).T
        return (blue > 3 * red).sum()

    assert blue_pixels(0.025) > 1.3 * blue_pixels(0.017) > 50


def test_the_wrist_camera_is_never_inside_its_mount():
    task = BottleLiftOptions(
        observation_height=16,
        observation_width=16,
        cameras="wrist",
        randomization={"scale": {"image_noise": 0, "textures": 0}},
    ).make(300)
    task.reset(np.arange(300))
    assert np.ptp(task.images()["wrist"], axis=(1, 2)).max(axis=1).min() > 15


def nominal_view(**options):
    seen = gym.make(ID, randomization="none", **options).reset(seed=0)[0]
    return seen["pixels"]["front"].astype(int)


def test_shadows_darken_a_part_of_the_picture():
    change = nominal_view(shadows=True) - nominal_view()
    assert change.max() <= 0 and 0.002 < (change.min(axis=-1) < -20).mean() < 0.2


def test_meshes_come_from_menagerie_and_replace_the_boxes(tmp_path, monkeypatch):
    """A Menagerie of our own, whose whole arm is one black tetrahedron on the gripper."""
    monkeypatch.setenv("MENAGERIE_ROOT", str(tmp_path))
    with pytest.raises(UserError, match="MENAGERIE_ROOT"):
        nominal_view(meshes=True)
    folder = tmp_path / "robotstudio_so101"
    folder.mkdir()
    corners = np.vstack([np.zeros(3), 0.1 * np.eye(3)])
    faces = corners[[[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]]]
    triangles = [struct.pack("<12x9f2x", *face.ravel()) for face in faces]
    (folder / "part.stl").write_bytes(b"".join([struct.pack("<80xI", 4), *triangles]))
    (folder / "so101.xml").write_text(
        '<mujoco><asset><mesh name="part" file="part.stl"/><material name="black" rgba="0 0 0 1"/></asset><worldbody>'
        '<body name="gripper"><geom type="mesh" mesh="part" material="black" group="2"/></body></worldbody></mujoco>'
    )

    def yellow(view):
        return (view[..., 0] > 3 * view[..., 2] + 20) & (view[..., 1] > 3 * view[..., 2] + 20)

    boxes, meshes = nominal_view(), nominal_view(meshes=True)
    assert yellow(boxes).sum() > 50 and not yellow(meshes).any() and (meshes.max(axis=-1) < 10).sum() > 20


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cameras": "top"}, "'top'. Valid: front, wrist"),
        ({"obs_type": "pixels"}, "Valid: pixels_agent_pos, environment_state_agent_pos"),
        ({"height": 3}, "'height'. Valid: obs_type, observation_height"),
        ({"servo": "5v"}, "Valid: 7v4, 12v"),
        ({"randomization": "wild"}, "Valid: none, default, wide"),
        ({"observation_width": 100_000}, "from 8 to 2,048"),
    ],
)
def test_a_wrong_option_lists_the_valid_ones(options, message):
    with pytest.raises(UserError, match=message):
        gym.make(ID, **options)


@pytest.mark.parametrize(
    ("action", "message"),
    [([0] * 7, "6 values .shoulder_pan.pos"), ([0, np.nan, 0, 0, 0, 0], "shoulder_lift.pos .* nan")],
)
def test_a_bad_action_is_refused_and_moves_nothing(action, message):
    env = gym.make(ID, **STATE).unwrapped
    env.reset(seed=0)
    with pytest.raises(UserError, match=message):
        env.step(action)
    assert env.simulation.control_step[0] == 0


def test_cameras_need_no_opengl_torch_or_lerobot():
    script = f"""
import sys
sys.modules.update(OpenGL=None, glfw=None)
import gymnasium, lerobot_bottle
assert "mujoco" not in sys.modules
print(gymnasium.make("{ID}").reset(seed=0)[0]["pixels"]["front"].shape)
assert not {{"torch", "lerobot"}} & sys.modules.keys()
"""
    assert "(96, 96, 3)" in run_command("python", "-c", script)
