import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from lerobot.configs.types import FeatureType, PolicyFeature

from lerobot_bottle.errors import UserError
from lerobot_bottle.files import write_json
from lerobot_bottle.policies.ppo import records
from lerobot_bottle.policies.ppo.advantage import advantages
from lerobot_bottle.policies.ppo.configuration_ppo import PpoConfig
from lerobot_bottle.policies.ppo.curriculum import read_curriculum
from lerobot_bottle.policies.ppo.modeling_ppo import PpoPolicy, RunningScaler
from lerobot_bottle.policies.ppo.trainer import Trainer
from lerobot_bottle.rollout import expert, rollout
from lerobot_bottle.tasks import TaskOptions
from lerobot_bottle.tasks.options import FIRST_TRAINING_SEED, STATE


def options(**changes):
    return TaskOptions.from_dict({"type": "bottle_lift", "obs_type": STATE, **changes})


def make_trainer(env=None, curriculum=None, demonstrations=None, steps=100, **settings):
    """Two minibatches make an epoch, and two epochs use up a rollout."""
    env, settings = env or options(), {"rollout_worlds": 8, "rollout_steps": 8, "epochs": 2, **settings}
    inputs = {
        "observation.state": PolicyFeature(FeatureType.STATE, (6,)),
        "observation.environment_state": PolicyFeature(FeatureType.ENV, (24,)),
    }
    outputs = {"action": PolicyFeature(FeatureType.ACTION, (6,))}
    config = PpoConfig(device="cpu", input_features=inputs, output_features=outputs, **settings)
    torch.manual_seed(0)
    policy = PpoPolicy(config, env=env)
    optimizer = config.get_optimizer_preset().build(policy.parameters())
    plan = read_curriculum(curriculum and str(curriculum), env, demonstrations)
    return Trainer(policy, optimizer, plan, steps, config.rollout_samples // 2, seed=0), optimizer


def train(trainer, optimizer, steps):
    for _ in range(steps):
        trainer.next_loss()[0].backward()
        optimizer.step()
        optimizer.zero_grad()
    return trainer.position.log


def column(*values):
    return torch.tensor(values)[:, None]


def test_advantages_against_worked_numbers():
    reward, value, next_value = column(1.0, 2.0, 3.0), column(4.0, 2.0, 6.0), column(2.0, 6.0, 8.0)
    never, middle = column(False, False, False), column(False, True, False)

    def worked(failed, ended):
        return advantages(reward, value, next_value, failed, ended, 0.5, 0.5).ravel().tolist()

    # The surprises are 1 + 1 - 4, 2 + 3 - 2 and 3 + 4 - 6, and each passes a quarter of its advantage back.
    assert worked(never, never) == [-2 + 3.25 / 4, 3 + 1 / 4, 1]
    # A time-out keeps the value of the state that it cut off, and takes nothing from the next episode.
    assert worked(never, middle) == [-2 + 3 / 4, 3, 1]
    # After a failure there is no value to come: 2 + 0 - 2.
    assert worked(middle, middle) == [-2, 0, 1]


@given(st.lists(st.floats(-5, 5), min_size=1, max_size=12), st.floats(0, 1), st.integers(0, 99))
def test_with_lambda_one_the_target_is_the_discounted_return_whatever_the_critic(rewards, gamma, seed):
    values = torch.from_numpy(np.random.default_rng(seed).normal(size=(len(rewards) + 1, 1)))
    never = torch.zeros(len(rewards), 1, dtype=torch.bool)
    found = advantages(column(*rewards).double(), values[:-1], values[1:], never, never, gamma, 1.0)
    expected = sum(gamma**step * reward for step, reward in enumerate([*rewards, values[-1].item()]))
    assert (found + values[:-1])[0].item() == pytest.approx(expected, abs=1e-4)


@given(st.lists(st.integers(1, 50), min_size=1, max_size=5))
def test_the_scaler_holds_the_statistics_of_all_that_it_was_given(sizes):
    values = torch.from_numpy(np.random.default_rng(0).normal([-90, 0.02], [0.3, 0], (sum(sizes), 2))).float()
    scaler = RunningScaler(2)
    for part in values.split(sizes):
        scaler.update(part, lambda tensor: tensor)
    assert scaler.count == len(values)
    assert torch.allclose(scaler.mean, values.mean(0), atol=1e-4)
    assert torch.allclose(scaler.scale, (values.var(0, correction=0) + 1e-4).sqrt(), atol=1e-4)


@given(st.lists(st.floats(-50, 50), min_size=6, max_size=6), st.floats(0, 1))
def test_an_action_stays_near_the_state_and_within_the_limits(output, place):
    env = options()
    (low, high), policy = env.action_limits, make_trainer(rollout_worlds=1)[0].policy
    state = torch.tensor(low + place * (high - low)).float()
    action = policy.to_action(torch.tensor(output), {"observation.state": state}).numpy()
    assert (np.abs(action - state.numpy()) <= np.add(env.info.max_lead, 1e-4)).all()
    assert (action >= low - 1e-4).all() and (action <= high + 1e-4).all()


def test_weights_ramp_in_and_carry_on_and_every_term_is_logged(tmp_path):
    stages = "[{rewards: {reach: 4}, until: {steps: 4}}, {rewards: {reach: 0, effort: -8}, ramp_steps: 8}]"
    (tmp_path / "mine.yaml").write_text(f"stages: {stages}")
    trainer, optimizer = make_trainer(curriculum=tmp_path / "mine.yaml")
    ramp = [trainer.stages[1].at(step)[0] for step in (0, 2, 8, 99)]
    assert [(weights["reach"], weights["effort"]) for weights in ramp] == [(4, 0), (3, -2), (0, -8), (0, -8)]
    first, *_, last = train(trainer, optimizer, 16)
    assert {key.removeprefix("reward/") for key in first if "/" in key} == set(options().info.rewards)
    assert first["reward/reach"] > 0 == last["reward/reach"] and first["reward/effort"] == 0 > last["reward/effort"]
    assert trainer.worlds.task.seeds.min() >= FIRST_TRAINING_SEED


def test_the_learning_rate_follows_the_divergence():
    rates = {
        target: train(*make_trainer(target_kl=target), 12)[-1]["learning_rate"] / PpoConfig.optimizer_lr
        for target in (0, 1e-9, 1)
    }
    assert rates[1e-9] < rates[0] == 1 < rates[1]


def test_a_world_that_goes_non_finite_is_dropped_and_counted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo leaves a log.
    trainer, optimizer = make_trainer()
    train(trainer, optimizer, 4)
    count = trainer.policy.state_scaler.count.item()
    trainer.worlds.task.qpos[3] = np.nan
    log = train(trainer, optimizer, 8)
    assert [row["dropped_episodes"] for row in log] == [0, 1, 0]
    assert trainer.policy.state_scaler.count == count + 2 * 64 - 1
    assert all(tensor.isfinite().all() for tensor in trainer.policy.state_dict().values())
    assert np.isfinite([list(row.values()) for row in log]).all()


def test_a_zero_residual_is_exactly_the_script_and_a_new_policy_gives_one():
    plain, residual = options().make(3), options(residual=True).make(3)
    policy = make_trainer(residual.options)[0].policy

    class Untrained:
        def reset(self):
            pass

        def act(self):
            seen = {"state": residual.agent_pos(), "environment_state": residual.environment_state()}
            return policy.select_action({f"observation.{k}": torch.from_numpy(v) for k, v in seen.items()}).numpy()

    pairs = zip(rollout(plain, expert(plain), range(5)), rollout(residual, Untrained(), range(5)), strict=True)
    for script, learner in pairs:
        assert np.array_equal(script.qpos, learner.qpos) and np.array_equal(script.action, learner.action)


def test_stages_advance_on_steps_and_on_success(tmp_path):
    stages = "[{env: {randomization: none}, until: {steps: 4}}, {until: {success: 0.5}}, {env: {servo: 12v}}]"
    (tmp_path / "mine.yaml").write_text(f"stages: {stages}")
    settings = {"rollout_worlds": 300, "rollout_steps": 30, "initial_std": 0.01, "optimizer_lr": 0, "target_kl": 0}
    trainer, optimizer = make_trainer(options(residual=True), tmp_path / "mine.yaml", **settings)
    assert trainer.worlds.task.options.randomization == "none"
    log = train(trainer, optimizer, 13)
    assert [row["stage"] for row in log] == [0, 1, 1, 2] and log[2]["sampled_success"] > 0.5
    assert (trainer.worlds.task.options.servo, trainer.worlds.task.options.randomization) == ("12v", "default")


def test_a_warm_start_imitates_the_expert_and_then_hands_over():
    trainer, optimizer = make_trainer(demonstrations=16, rollout_worlds=16, initial_std=0.05, epochs=20)
    log = train(trainer, optimizer, 440)
    assert (log[0]["stage"], log[-1]["stage"]) == (0, 1)
    assert sum(row["successes"] for row in log if row["stage"] == 0) >= 8
    assert log[-1]["reward/reach"] > 1.5 * train(*make_trainer(initial_std=0.05), 1)[0]["reward/reach"]


def test_the_best_checkpoint_is_kept_and_not_the_last(tmp_path, monkeypatch):
    (trainer, optimizer), results = make_trainer(), iter([0.2, 0.9, 0.6])
    monkeypatch.setattr(records, "validate", lambda *_: next(results))
    for name in "123":
        train(trainer, optimizer, 4)
        checkpoint = tmp_path / "checkpoints" / name
        write_json(checkpoint / "pretrained_model/contract.json", {})
        (checkpoint / "training_state").mkdir()
        records.record_checkpoint(trainer, options(), checkpoint, main=True)
    assert (tmp_path / "checkpoints/best").resolve().name == "2"


@pytest.mark.parametrize("start", [{}, {"demonstrations": 99}, {"env": options(residual=True, disturbances=True)}])
def test_episodes_under_way_are_restored_exactly(start, tmp_path):
    (trainer, optimizer), (restored, _) = (make_trainer(rollout_time_share=0.2, **start) for _ in range(2))
    train(trainer, optimizer, 14)
    trainer.save(tmp_path)
    restored.policy.load_state_dict(trainer.policy.state_dict())
    restored.load(tmp_path)
    assert len(set(trainer.worlds.task.control_step)) > 1
    one, other = (t.worlds.play(torch.ones(9, 8, 6), {"reach": 1.0, "jerk": 1.0}) for t in (trainer, restored))
    assert all(torch.equal(one[key], other[key]) for key in one)
    with pytest.raises(UserError, match="rollout_worlds was 8"):
        make_trainer(rollout_worlds=4, rollout_time_share=0.2, **start)[0].load(tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("stage: []", "Valid: stages"),
        ("stages: {env: {}}", "with a dash"),
        ("stages: [{env: {servo: 12v}}, {}]", "every stage but the last"),
        ("stages: [{until: {success: 80}}, {}]", "from 0 to 1"),
        ("stages: [{env: {residual: true}}]", "Unknown env option 'residual'"),
        ("stages: [{env: {disturbances: maybe}}]", "Valid: true"),
        ("stages: [{env: {randomization: {scale: {gravity: 2}}}}]", "Unknown family 'gravity'"),
        ("stages: [{rewards: {speed: 1}}]", "Valid: reach"),
        ("stages: [{ramp_steps: soon}]", "ramp_steps must be a number"),
    ],
)
def test_a_wrong_curriculum_names_its_fault(text, message, tmp_path):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        read_curriculum(str(tmp_path / "mine.yaml"), options())
