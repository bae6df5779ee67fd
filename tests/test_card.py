import runpy

import pytest
from conftest import ROOT, edit_json
from huggingface_hub import ModelCard
from markdown_it import MarkdownIt

from lerobot_bottle.cli import main
from lerobot_bottle.contract import stored
from lerobot_bottle.errors import UserError
from lerobot_bottle.files import read_json
from lerobot_bottle.policies.checkpoint import reference_policies
from lerobot_bottle.release.card import render_card


def test_no_card_is_stale():
    card = runpy.run_path(ROOT / "scripts/update_reference.py")["card"]
    written = {path.stem: path.read_text() for path in (ROOT / "model_cards").glob("*.md")}
    assert written == {name: card(name) for name in reference_policies()}, "Run scripts/update_reference.py"


@pytest.mark.parametrize("name", reference_policies())
def test_a_reference_policy_is_small_and_as_good_as_its_report(name, tmp_path):
    folder = reference_policies()[name]
    assert (folder / "model.safetensors").stat().st_size < 5e6
    flags = ["--episodes=40", "--videos=false", "--baselines=false", f"--output_dir={tmp_path}"]
    env = read_json(folder / "report.json")["env"]["type"]
    main(["evaluate", f"--env.type={env}", f"--policy.path={name}", *flags])
    claimed = sum(trial["outcome"] == "success" for trial in read_json(folder / "report.json")["trials"][:40])
    assert read_json(tmp_path / "report.json")["successes"] >= claimed - 2


def test_the_metadata_carries_the_result_and_the_first_screen_the_essentials(bundle):
    card, result = ModelCard(render_card(bundle, "me/x")), read_json(bundle / "report.json")
    rate = result["successes"] / result["episodes"]
    first = card.data.eval_results[0]
    assert (first.metric_type, first.metric_value, first.dataset_split) == ("success_rate", round(rate, 4), "test")
    top = card.text.partition("![")[0]
    assert f"{rate:.1%}" in top and "real arm" in top and "--policy.path=me/x" in top and len(top) < 900


def test_a_report_about_another_policy_is_not_shown(bundle):
    edit_json(bundle / "config.json", lambda config: config.update(execution="ensemble"))
    stored.seal(bundle)
    with pytest.raises(UserError, match=r"report\.json is about another policy"):
        render_card(bundle)
    for name in ("report.json", "suite.json", "selection.json"):
        (bundle / name).unlink()
    assert "Not evaluated" in render_card(bundle) and "% success" not in render_card(bundle)


def test_users_text_stays_text(bundle):
    text = "<img src=x> | [a](b) *c* `d`\n```\n# e"
    edit_json(bundle / "contract.json", lambda contract: contract["action"].update(names=[text] * 6))
    edit_json(bundle / "suite.json", lambda suite: suite["conditions"].update({text: suite["conditions"]["wide"]}))
    html = MarkdownIt("commonmark").enable("table").render(ModelCard(render_card(bundle, text)).text)
    assert html.count("&lt;img src=x&gt; | [a](b) *c* `d` ``` # e") == 6 + 1 + 2 and "<img src=x" not in html
