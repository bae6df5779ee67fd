"""The model card, written from a bundle's own files."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from lerobot_bottle.evaluation import report
from lerobot_bottle.files import read_json
from lerobot_bottle.policies.checkpoint import read_contract
from lerobot_bottle.tasks import TaskOptions


def render_card(bundle: Path, policy_path: str = "PATH_OR_REPO_ID") -> str:
    """`policy_path` is what the card's commands give as `--policy.path`."""
    result = read_json(bundle / report.FILE)
    task = TaskOptions.get_choice_class(result["env"]["type"])
    contract = read_contract(bundle)
    cell = contract["fingerprint"]["cell"]
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return templates.get_template("card.md.jinja").render(
        report=result,
        contract=contract,
        training=read_json(bundle / "train_config.json"),
        info=task.info,
        policy_path=policy_path,
        cell_flags="".join(f" --env.{k}={v}" for k, v in cell.items() if getattr(task, k, v) not in (v, "")),
        headline=report.headline,
        wilson95=report.wilson95,
    )
