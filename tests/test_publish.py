"""The real Hub client and LeRobot's real commands, against a Hub of our own."""

import os
import re

import pytest
from conftest import ENV, REFERENCE, ROOT, TINY, edit_json
from hub import TOKEN, Repo
from huggingface_hub import DatasetCard, ModelCard

from lerobot_bottle.cli import main
from lerobot_bottle.files import read_json


def assert_nothing_private(files, *folders):
    for name, content in files.items():
        assert not [text for text in (TOKEN, *folders) if str(text).encode() in content], name


def test_a_published_policy_gives_the_same_outcomes_from_an_empty_cache(hub, tmp_path):
    hub.run("python", ROOT / "scripts/publish_references.py", "me")
    repo = hub.repos["model", f"me/{REFERENCE}"]
    assert repo.private and len(repo.commits) == 2
    assert f"--policy.path=me/{REFERENCE} " in repo.files["README.md"].decode()
    links = re.findall(r"\]\(([^#)]+)\)", repo.files["README.md"].decode())
    assert len(links) > 5 and set(links) <= repo.files.keys()
    flags = [f"--policy.path=me/{REFERENCE}", ENV, "--seed=10000"]
    hub.run("lerobot-eval", *flags, "--eval.n_episodes=6", "--output_dir=theirs")
    main(["evaluate", f"--policy.path={REFERENCE}", ENV, "--episodes=6", "--videos=false", f"--output_dir={tmp_path}"])
    theirs = read_json(tmp_path / "theirs/eval_info.json")["per_task"][0]["metrics"]["per_episode"]
    for a, b in zip(theirs, read_json(tmp_path / "report.json")["trials"], strict=True):
        assert a["success"] == (b["outcome"] == "success")
        assert a["metrics"]["max_lift_m"] == pytest.approx(b["metrics"]["max_lift_m"], abs=2e-3)


def test_a_published_dataset_is_tagged_grows_and_is_trained_on_and_the_policy_pushed(hub, tmp_path):
    data = ["--dataset.repo_id=me/lift", f"--dataset.root={tmp_path}/data"]
    for episodes in (1, 2):
        main(
            [
                "collect",
                ENV,
                f"--episodes={episodes}",
                "--env.observation_height=32",
                "--env.observation_width=32",
                *data,
            ]
        )
        hub.publish(*data, "--private=false")
    repo = hub.repos["dataset", "me/lift"]
    assert repo.refs["v3.0"] == repo.refs["main"] and not repo.private and ".lock" not in repo.files
    card = DatasetCard(repo.files["README.md"].decode())
    assert card.data.task_categories == ["robotics"] and "2 episodes" in card.text and "simulated" in card.text

    flags = ["--policy.type=act_lite", "--dataset.repo_id=me/lift", "--policy.repo_id=me/trained", "--num_workers=0"]
    hub.run("lerobot-train", *flags, *TINY[:2], f"--output_dir={tmp_path}/run")
    trained = hub.repos["model", "me/trained"]
    assert trained.private and len(trained.commits) == 2 and len(hub.repos) == 2
    card = ModelCard(trained.files["README.md"].decode())
    assert "Not evaluated" in card.text and "2 scripted demonstrations" in card.text and not card.data.eval_results
    assert_nothing_private(repo.files | trained.files, tmp_path, ROOT)
    flags = ["--episodes=1", "--baselines=false", "--videos=false"]
    assert "Success: 0 of 1" in hub.run("lerobot-bottle", "evaluate", ENV, "--policy.path=me/trained", *flags)


def test_a_dry_run_and_a_missing_token_send_nothing(hub):
    del hub.env["HF_TOKEN"]
    flags = [f"--policy.path={REFERENCE}", "--repo_id=me/x"]
    assert "model.safetensors" in hub.publish("--dry_run", *flags)
    assert "hf auth login" in hub.publish(*flags, ok=False)
    assert not hub.requests


@pytest.mark.parametrize(("fault", "message"), [(403, "a token that may write to me/x"), ("drop", "connection")])
def test_a_failed_upload_leaves_no_half_and_is_safe_to_repeat(hub, fault, message):
    flags = [f"--policy.path={REFERENCE}", "--repo_id=me/x"]
    hub.faults["/commit/"] = fault
    printed = hub.publish(*flags, ok=False)
    assert message in printed and "safe to repeat" in printed and "Traceback" not in printed
    assert list(hub.repos["model", "me/x"].files) == [".gitattributes"]
    hub.faults.clear()
    hub.publish(*flags), hub.publish(*flags)
    assert len(hub.repos["model", "me/x"].commits) == 2


def test_a_public_or_occupied_repo_is_written_only_when_asked(hub, act):
    repo = hub.repos["model", "me/x"] = Repo(private=False)
    repo.commit({"model.safetensors": b"theirs", "report.json": b"{}", "LICENSE": b"terms"})
    flags = [f"--policy.path={act}", "--repo_id=me/x"]
    assert "is public. Add --private=false" in hub.publish(*flags, ok=False)
    assert "--replace=true" in hub.publish(*flags, "--private=false", ok=False)
    assert len(repo.commits) == 2
    hub.publish(*flags, "--private=false", "--replace")
    assert "LICENSE" in repo.files and "report.json" not in repo.files and "contract.json" in repo.files
    assert_nothing_private(repo.files, act.parents[6], os.environ["HF_LEROBOT_HOME"])


def test_only_the_bundle_is_uploaded_and_never_a_token(hub, bundle):
    (bundle / "notes.txt").write_text("mine")
    flags = [f"--policy.path={bundle}", "--repo_id=me/x"]
    assert "notes.txt" not in hub.publish(*flags, "--dry_run")
    edit_json(bundle / "train_config.json", lambda config: config.update(job_name=TOKEN))
    assert "train_config.json holds an access token" in hub.publish(*flags, ok=False)
    assert not hub.requests
