"""The manual's commands. Those that train or need an arm are parsed here, and run at small size by their own tests."""

import re
import shlex
import shutil
import sys

import draccus
import pytest
from conftest import REFERENCE, ROOT
from lerobot.configs.train import TrainPipelineConfig

import lerobot_env_bottle  # noqa: F401
from lerobot_bottle.cli import COMMANDS, main
from lerobot_bottle.cli.flags import parse
from lerobot_bottle.plugin import defaults, guards, patches

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PLAYED = ["--episodes=1"]
SMALL = {
    **dict.fromkeys(("view", "suite", "compare"), PLAYED),
    **dict.fromkeys(("list", "audit", "export"), ()),
    "evaluate": [*PLAYED, "--videos=false", "--baselines=false"],
    "select": [*PLAYED, "--rules="],
    "collect": ["--episodes=2"],
    "import": ["--source=me/bottle_lift", "--units=degrees"],
    "publish": ["--dry_run"],
}


def blocks(language):
    return [block for page in PAGES for block in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)]


def commands(program):
    lines = (line for block in blocks("bash") for line in block.replace("\\\n", " ").splitlines())
    found = (shlex.split(line, comments=True)[1:] for line in lines if line.startswith(f"{program} "))
    return [[word for word in words if "${" not in word] for words in found]


def test_the_commands_that_neither_train_nor_drive_run_in_order(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("lerobot.utils.constants.HF_LEROBOT_HOME", tmp_path / "home")
    for trained in ("outputs/train/DATE/RUN", "outputs/bottle_lift_act_lite_0"):
        shutil.copytree(ROOT / "policies" / REFERENCE, trained)
    runnable = [words for words in commands("lerobot-bottle") if words[0] in SMALL and "--source=raw" not in words]
    for words in dict.fromkeys(map(tuple, runnable)):
        main([*words, *SMALL[words[0]]])
        assert capsys.readouterr().out, words
    assert {words[0] for words in runnable} == set(SMALL)


@pytest.mark.parametrize("words", commands("lerobot-bottle"), ids=" ".join)
def test_our_commands_have_the_flags_that_the_manual_gives(words):
    elsewhere = ("--env.type=ball_touch", "--env.cell=desk")  # Another package, and a file that `check` writes.
    kept = [word for word in words[1:] if not word.startswith(elsewhere)]
    kept += ["--env.type=bottle_lift"] * (elsewhere[0] in words)
    assert isinstance(parse(COMMANDS[words[0]], kept, "lerobot-bottle"), COMMANDS[words[0]])


@pytest.mark.parametrize("words", commands("lerobot-train"), ids=" ".join)
def test_lerobot_train_takes_the_flags_that_the_manual_gives(words, monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(sys, "argv", ["lerobot-train", *words])
    monkeypatch.setattr(defaults, "generate", lambda *_: None)
    for patch in ("_patch_act", "_patch_training", "_patch_ppo"):
        monkeypatch.setattr(patches, patch, lambda *_, **__: None)
    config = draccus.parse(TrainPipelineConfig, args=[word for word in words if not word.startswith("--policy.path")])
    assert config.dataset.repo_id and (config.policy or guards.pretrained())


def test_the_gymnasium_example_runs():
    (example,) = (block for block in blocks("python") if "gym.make_vec" in block)
    exec(example, names := {})
    assert names["reward"].shape == (16,)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text()):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], (
            link
        )
