"""Cards for the Hub, written from a bundle's or a dataset's own files."""

import json
import re
import shlex
from pathlib import Path
from typing import Any

from huggingface_hub import DatasetCardData, EvalResult, ModelCardData
from jinja2 import Environment, PackageLoader, StrictUndefined

from lerobot_bottle.contract import IMAGES, Contract, stored
from lerobot_bottle.data import COUNTS
from lerobot_bottle.data.describe import feature_names, read_info, simulated
from lerobot_bottle.evaluation import groups, report, suite
from lerobot_bottle.files import read_json, visible_files
from lerobot_bottle.release import trials
from lerobot_bottle.release.bundle import SELECTION, TRAINING, read_evidence
from lerobot_bottle.robots.so101 import SO101
from lerobot_bottle.tasks import TaskOptions
from lerobot_bottle.tasks.cell import FILE as CELL_FILE
from lerobot_bottle.tasks.cell import cell_in


class Markdown(str):
    """Goes into a card as it is. Every other value is escaped, since names come from users' files."""


def _escaped(value: Any) -> str:
    if isinstance(value, Markdown):
        return value
    return re.sub(r"[\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(str(value).split()))


def _argument(value: Any) -> Markdown:
    """For a command in a fenced block, which a line break could close."""
    return Markdown(shlex.quote(" ".join(str(value).split())))


def describe_rule(execution: dict[str, Any]) -> str:
    settings = ", ".join(f"{name} {value}" for name, value in execution.items() if name != "rule")
    return f"{execution['rule']} ({settings})" if settings else execution["rule"]


def _render(template: str, **values: Any) -> str:
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        undefined=StrictUndefined,
        finalize=_escaped,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"markdown": Markdown, "argument": _argument, "rule": describe_rule, "weak": groups.describe}
    templates.globals |= {"interval": report.interval, "preset": _preset, "feeds": _feeds, "so101": SO101.feature_names}
    return templates.get_template(template).render(**values)


def _preset(randomization: Any) -> str:
    return randomization if isinstance(randomization, str) else "custom"


def _feeds(cameras: list[str]) -> str:
    """A value for --robot.cameras."""
    usual = {"width": 640, "height": 480, "fps": 30}
    return json.dumps({name: {"type": "opencv", "index_or_path": i, **usual} for i, name in enumerate(cameras)})


def _task(name: str | None) -> Any:
    return TaskOptions.get_known_choices().get(name)


def _metadata(contract: Contract, config: dict[str, Any], result: report.Report | None, task: Any) -> Markdown:
    name = "_".join([*([task.info.name] if task else []), contract["policy"]["type"]])
    results = None
    if result:
        low, high = result["wilson95"]
        rate = round(result["successes"] / result["episodes"], 4)
        figures = {"success_rate": rate, "success_rate_95_low": round(low, 4), "success_rate_95_high": round(high, 4)}
        scenes = {"dataset_config": _preset(result["env"]["randomization"]), "dataset_split": result["seeds"]["kind"]}
        where = {"dataset_type": result["env"]["type"], "dataset_name": f"{result['env']['type']} (simulation)"}
        results = [EvalResult("robotics", metric_type=k, metric_value=v, **where, **scenes) for k, v in figures.items()]
    tags = ["lerobot", "lerobot_bottle", contract["policy"]["type"]]
    tags += [task.info.name, task.info.robot.name] if task else []
    data = ModelCardData(
        library_name="lerobot",
        pipeline_tag="robotics",
        license=config.get("license"),
        tags=list(dict.fromkeys(tags + (config.get("tags") or []))),
        model_name=name,
        eval_results=results,
    )
    return Markdown(data.to_yaml())


def render_card(bundle: Path, policy_path: str = "PATH_OR_REPO_ID", files_at: str = "") -> str:
    """`policy_path` is the `--policy.path` of the card's commands, and `files_at` leads its links to the bundle."""
    evidence, contract = read_evidence(bundle), stored.read(bundle)
    result, fingerprint = evidence.get(report.FILE), contract["fingerprint"] or {}
    task = _task(result["env"]["type"] if result else fingerprint.get("task"))
    flags = {"--policy.path": policy_path}
    if task:
        cell = {k: v for k, v in fingerprint.get("cell", {}).items() if getattr(task, k, v) not in (v, "")}
        flags |= {"--env.type": task.info.name, **{f"--env.{key}": value for key, value in cell.items()}}
    if cell_in(contract):
        flags["--env.cell"] = CELL_FILE
    return _render(
        "card.md.jinja",
        metadata=_metadata(contract, read_json(bundle / stored.CONFIG), result, task),
        contract=contract,
        report=result,
        suite=evidence.get(suite.FILE),
        selection=evidence.get(SELECTION),
        real=trials.tally(evidence.get(trials.FILE), emulated=False),
        emulated=trials.tally(evidence.get(trials.FILE), emulated=True),
        desk=cell_in(contract),
        cameras=[term["key"].removeprefix(IMAGES) for term in contract["observations"] if "crop" in term],
        policy_path=policy_path,
        training=read_json(bundle / TRAINING) if (bundle / TRAINING).is_file() else None,
        info=task and task.info,
        flags=Markdown(" ".join(f"{name}={_argument(value)}" for name, value in flags.items())),
        has={path.relative_to(bundle).as_posix() for path in visible_files(bundle)},
        at=Markdown(files_at),
    )


def render_dataset_card(root: Path, repo_id: str) -> str:
    info, made = read_info(root), simulated(root)
    data = DatasetCardData(
        task_categories=["robotics"],
        tags=["LeRobot", "lerobot_bottle"],
        configs=[{"config_name": "default", "data_files": "data/*/*.parquet"}],
    )
    task = made and _task(made["env"]["type"])
    return _render(
        "dataset_card.md.jinja",
        metadata=Markdown(data.to_yaml()),
        repo_id=repo_id,
        dataset=info,
        names=feature_names,
        made=made,
        counts=made and read_json(root / COUNTS),
        info=task and task.info,
    )
