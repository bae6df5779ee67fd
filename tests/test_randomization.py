import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from lerobot_bottle.errors import UserError
from lerobot_bottle.sim.noise import uniform
from lerobot_bottle.sim.randomization import Randomization
from lerobot_bottle.tasks.bottle_lift import INFO

SEEDS = np.arange(4000)


def draw(choice):
    return Randomization(INFO.ranges, choice).draw(SEEDS)


@given(st.lists(st.integers(0, 2**63 - 1), min_size=1, max_size=8), st.integers(0, 1000))
def test_noise_depends_on_its_own_seed_alone(seeds, step):
    together = uniform(np.array(seeds), "a", 3, step)
    np.testing.assert_array_equal(together[-1], uniform(np.array(seeds[-1:]), "a", 3, step)[0])
    assert not np.isin(together, uniform(np.array(seeds), "b", 3, step)).any()
    assert not np.isin(together, uniform(np.array(seeds), "a", 3, step + 1)).any()


def test_draws_are_uniform_and_independent():
    values = uniform(SEEDS, "a", 6)
    assert min(stats.kstest(column, "uniform").pvalue for column in values.T) > 0.001
    assert np.abs(np.corrcoef(np.hstack([values[1:], values[:-1]]).T) - np.eye(12)).max() < 0.06


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        ("bottle_radius_m", 0.017, 0.025),
        ("bottle_height_m", 0.10, 0.15),
        ("bottle_mass_kg", 0.03, 0.15),
        ("bottle_friction", 0.5, 1.1),
        ("bottle_distance_m", 0.29, 0.39),
        ("bottle_bearing_deg", -30, 30),
        ("arm_start_deg", -8, 8),
        ("servo_gain", 0.8, 1.2),
        ("calibration_offset_deg", -2, 2),
        ("front_shift_m", -0.015, 0.015),
        ("wrist_shift_m", -0.004, 0.004),
        ("wrist_turn_deg", -3, 3),
        ("front_fov_change_deg", -3, 3),
    ],
)
def test_default_fills_the_tasks_ranges_and_wide_stretches_them(name, low, high):
    span = high - low
    assert (draw("default")[name].min(), draw("default")[name].max()) == pytest.approx((low, high), abs=span / 100)
    wide = (max(low - span / 4, INFO.ranges[name].limits[0]), high + span / 4)
    assert (draw("wide")[name].min(), draw("wide")[name].max()) == pytest.approx(wide, abs=span / 100)


def test_none_keeps_the_starts_and_fixes_the_rest():
    default = draw("default")
    for name, values in draw("none").items():
        np.testing.assert_array_equal(values, default[name] if INFO.ranges[name].start else values[[0] * len(SEEDS)])


def test_switching_off_one_family_changes_nothing_else():
    default, changed = draw("default"), draw({"scale": {"friction": 0}})
    assert [name for name in default if (default[name] != changed[name]).any()] == ["bottle_friction"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_yaml_as_people_save_it(tmp_path, encoding):
    (tmp_path / "desk.yaml").write_text("ranges:\r\n  bottle_mass_kg: [5e-2, '0.05']  # 50 g\r\nscale:\r\n", encoding)
    assert set(draw(str(tmp_path / "desk.yaml"))["bottle_mass_kg"].ravel()) == {0.05}


def test_the_shipped_example_is_found_by_name():
    assert draw("my_desk")["bottle_mass_kg"].max() <= 0.10


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("scales: {light: 1}", "'scales'. Valid: base, scale, ranges"),
        ("scale: {lights: 1}", "'lights'. Valid: bottle_position"),
        ("scale: {light: lots}", "scale of light must be a number"),
        ("scale: {light: 1, light: 2}", "twice"),
        ("ranges: {bottle_radius_m: [17, 25]}", "from 0.008 to 0.04"),
        ("ranges: {bottle_radius_m: [0,017, 0,025]}", "must be a pair"),
        ("ranges: {bottle_mass_kg: [0.2, 0.1]}", "high end"),
        ("base: [", "not valid YAML"),
        ("- light", "Valid: base"),
    ],
)
def test_bad_yaml_names_the_cause(tmp_path, text, message):
    (tmp_path / "desk.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        draw(str(tmp_path / "desk.yaml"))
