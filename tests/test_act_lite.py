import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from lerobot.configs.types import FeatureType, PolicyFeature
from lerobot.policies.act.configuration_act import ACTConfig
from lerobot.policies.act.modeling_act import ACTTemporalEnsembler
from safetensors.torch import load_file, save_file

from lerobot_bottle.errors import UserError
from lerobot_bottle.policies import muon, stock_act
from lerobot_bottle.policies.act_lite.configuration_act_lite import ActLiteConfig
from lerobot_bottle.policies.act_lite.modeling_act_lite import ActLitePolicy
from lerobot_bottle.policies.vision import augment, fit_image
from lerobot_bottle.runtime import ChunkQueue, execution_rule

STATE, FRONT, WRIST = "observation.state", "observation.images.front", "observation.images.wrist"
FEATURES = {
    "device": "cpu",
    "input_features": {
        STATE: PolicyFeature(FeatureType.STATE, (6,)),
        **{key: PolicyFeature(FeatureType.VISUAL, (3, 32, 32)) for key in (FRONT, WRIST)},
    },
    "output_features": {"action": PolicyFeature(FeatureType.ACTION, (6,))},
}
# The last joint never moved.
STATS = {key: {"mean": torch.zeros(6), "std": torch.tensor([9.0] * 5 + [0])} for key in (STATE, "action")}


def policy(**settings):
    torch.manual_seed(0)
    return ActLitePolicy(ActLiteConfig(**FEATURES, image_height=32, image_width=32, **settings), STATS)


def observation(count=2, size=(32, 32)):
    return {STATE: torch.randn(count, 6), FRONT: torch.rand(count, 3, *size), WRIST: torch.rand(count, 3, *size)}


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"use_vae": True, "n_encoder_layers": 1, "chunk_size": 14},
        {"state_history": 4, "relative_actions": False, "augment_shift": 1},
        {"backbone": "resnet18"},
        {"finder": True, "shared_backbone": True},
    ],
)
def test_every_variant_learns_and_reloads(settings, tmp_path):
    model, batch = policy(**settings), observation(4)
    config = model.config
    batch[STATE] = torch.randn(4, config.state_history, 6)
    batch |= {
        "action": torch.full((4, config.chunk_size, 6), 5.0),
        "action_is_pad": torch.zeros(4, config.chunk_size, dtype=torch.bool),
    }
    optimizer, losses = torch.optim.Adam(model.get_optim_params(), lr=1e-3), []
    for _ in range(15):
        loss, parts = model.train()(batch)
        optimizer.zero_grad(), loss.backward(), optimizer.step()
        losses.append(parts["l1_loss"])
    assert losses[-1] < losses[0] / 2 and all(p.grad is not None for p in model.parameters())
    model.save_pretrained(tmp_path)
    assert torch.equal(
        ActLitePolicy.from_pretrained(tmp_path).predict_action_chunk(batch), model.predict_action_chunk(batch)
    )


def test_the_finder_learns_where_a_marked_speck_is_and_when_there_is_none():
    model = policy(finder=True, shared_backbone=True, augment_color=0)
    optimizer, rows = torch.optim.Adam(model.parameters(), lr=5e-3), torch.arange(16)
    for _ in range(80):
        place = torch.randint(32, (2, 16))
        frames, marks = torch.rand(16, 3, 1, 1).expand(16, 3, 32, 32) / 2 + 0.2, torch.zeros(16, 8, 8)
        frames[rows[1:], :, *place[:, 1:]], marks[rows[1:], *place[:, 1:] // 4] = torch.tensor([1.0, 0, 0]), 1
        sighting, loss = model.network.finders[0](model.network.backbones[0](frames), marks)
        optimizer.zero_grad(), loss.backward(), optimizer.step()
    assert sighting[0, 0] < 0.5 and sighting[1:, 0].min() > 0.5
    torch.testing.assert_close(sighting[1:, [2, 1]].T / 3, (place[:, 1:] // 4 - 3.5) / 4, atol=0.2, rtol=0)


def test_padded_actions_are_not_supervised():
    model, batch = policy().eval(), observation()
    batch |= {"action": torch.zeros(2, 16, 6), "action_is_pad": torch.arange(16).expand(2, 16) >= 9}
    spoiled = {**batch, "action": batch["action"].masked_fill(batch["action_is_pad"][..., None], 99)}
    assert model(batch)[0] == model(spoiled)[0]


def test_a_missing_tensor_is_refused(tmp_path):
    policy().save_pretrained(tmp_path)
    weights = load_file(tmp_path / "model.safetensors")
    del weights["state_scaler.scale"]
    save_file(weights, tmp_path / "model.safetensors")
    with pytest.raises(RuntimeError, match=r"state_scaler\.scale"):
        ActLitePolicy.from_pretrained(tmp_path)


def test_a_joint_that_never_moved_stays_bounded_when_it_does():
    batch = {**observation(1), STATE: torch.tensor([[0, 0, 0, 0, 0, 0.1]])}
    assert policy()._inputs(batch)[0].abs().max() <= 1
    pre, _ = stock_act.make_processors(ACTConfig(**FEATURES), STATS, relative=False)
    assert pre(batch)[STATE].abs().max() <= 1


@given(st.integers(40, 300), st.integers(40, 300), st.sampled_from([(32, 32), (24, 40), (40, 24)]))
def test_a_disc_stays_a_centred_disc_in_a_frame_of_any_size(rows, columns, size):
    y, x = torch.meshgrid(torch.arange(rows) - (rows - 1) / 2, torch.arange(columns) - (columns - 1) / 2, indexing="ij")
    fitted = fit_image((torch.hypot(x, y) < min(rows, columns) / 4).float()[None, None], *size)[0, 0]
    assert fitted.shape == size
    spreads = []
    for profile in (fitted.sum(0), fitted.sum(1)):
        place, weight = torch.arange(len(profile)) - (len(profile) - 1) / 2, profile / profile.sum()
        assert abs(place @ weight) < 0.7
        spreads.append((place.square() @ weight).sqrt().item())
    assert spreads[0] == pytest.approx(spreads[1], rel=0.06)


def test_a_real_cameras_frame_gives_the_action_of_its_central_square():
    model, wide = policy(), observation(1, (480, 640))
    square = {key: value[..., 80:560] if key != STATE else value for key, value in wide.items()}
    assert torch.allclose(model.predict_action_chunk(wide), model.predict_action_chunk(square), atol=1e-4)


def test_augmentation_differs_by_image_and_stays_in_range():
    images = augment(torch.rand(1, 3, 16, 16).expand(2, -1, -1, -1), color=0.3, shift_px=2)
    assert not torch.equal(*images) and images.min() >= 0 and images.max() <= 1


def test_history_is_causal_advances_every_step_and_clears_on_reset():
    model, steps = policy(state_history=3, n_action_steps=4), [observation() for _ in range(5)]

    def expected(*history):
        states = torch.stack([steps[i][STATE] for i in history], dim=1)
        return model.predict_action_chunk({**steps[history[-1]], STATE: states})[:, 0]

    actions = [model.select_action(step) for step in steps]
    assert torch.equal(actions[0], expected(0, 0, 0)) and torch.equal(actions[4], expected(2, 3, 4))
    model.reset()
    assert torch.equal(model.select_action(steps[2]), expected(2, 2, 2))


def played(chunk_at, steps, worlds=1, **settings):
    """The actions, (worlds, steps, 6), when the chunk predicted on step t is `chunk_at(t)`."""
    queue, actions = ChunkQueue(execution_rule(vars(ActLiteConfig(**FEATURES, **settings))), worlds, 16, 6), []
    for step in range(steps):
        if (due := queue.left == 0).any():
            queue.push(due, chunk_at(step).numpy()[due])
        actions.append(torch.from_numpy(queue.pop()))
    return torch.stack(actions, dim=1)


@given(st.integers(1, 16), st.sampled_from(["prefix", "ensemble", "adaptive"]))
def test_every_rule_runs_an_action_on_the_step_that_it_was_meant_for(prefix, execution):
    def timetable(step):
        return (step + torch.arange(16.0)).reshape(1, 16, 1).expand(1, 16, 6)

    actions = played(timetable, 40, n_action_steps=prefix, n_action_steps_moving=1, execution=execution)
    assert torch.allclose(actions[0, :, 0], torch.arange(40.0), atol=1e-4)


def test_ensembling_averages_the_chunks_that_cover_a_step():
    actions = played(
        lambda step: torch.full((1, 16, 6), float(step)), 4, execution="ensemble", temporal_ensemble_coeff=0
    )
    assert actions[0, :, 0].tolist() == [0, 0.5, 1, 1.5]


@given(st.floats(-0.5, 0.5))
def test_ensembling_is_that_of_lerobots_act(coeff):
    chunks, theirs = torch.randn(20, 2, 16, 6), ACTTemporalEnsembler(coeff, 16)
    ours = played(chunks.__getitem__, 20, worlds=2, execution="ensemble", temporal_ensemble_coeff=coeff)
    assert torch.allclose(ours, torch.stack([theirs.update(chunk) for chunk in chunks], dim=1), atol=1e-5)


def test_the_prefix_shortens_only_in_the_world_whose_gripper_moves():
    def stamped(step):
        chunk = torch.full((2, 16, 6), float(step))
        chunk[1, :, 5] = 5 * torch.arange(16)
        return chunk

    planned_on = played(stamped, 10, worlds=2, execution="adaptive", n_action_steps=8)[:, :, 0]
    assert planned_on.tolist() == [[0] * 8 + [8] * 2, [0] * 4 + [4] * 4 + [8] * 2]


@pytest.mark.parametrize(
    ("settings", "message"), [({"backbone": "vit"}, "Valid: cnn, resnet18"), ({"n_action_steps": 17}, "from 1 to 16")]
)
def test_a_wrong_setting_is_named(settings, message):
    with pytest.raises(UserError, match=message):
        policy(**settings)


@pytest.mark.parametrize("halved", [False, True])
@pytest.mark.parametrize("shape", [(32, 80), (80, 32)])
def test_muon_moves_a_matrix_as_pytorchs_does_and_a_bias_as_adamw_does(shape, halved, monkeypatch):
    monkeypatch.setattr(muon, "NATIVE_BFLOAT16", halved)
    torch.manual_seed(0)
    start = torch.randn(shape), torch.randn(5)
    ours, theirs = ([torch.nn.Parameter(value.clone()) for value in start] for _ in range(2))
    settings = {"lr": 0.01, "weight_decay": 0.05}
    optimizers = [
        muon.Muon([{"params": ours[:1], muon.ORTHOGONAL: True}, {"params": ours[1:]}], **settings),
        torch.optim.Muon(theirs[:1], momentum=0.9, adjust_lr_fn="match_rms_adamw", **settings),
        torch.optim.AdamW(theirs[1:], **settings),
    ]
    for _ in range(3):
        for one, other in zip(ours, theirs, strict=True):
            one.grad = torch.randn_like(one)
            other.grad = one.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    assert (ours[0] - theirs[0]).norm() < 0.05 * (ours[0] - start[0]).norm() and torch.equal(ours[1], theirs[1])
