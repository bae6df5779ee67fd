"""The commands that hand policies and datasets on."""

import shlex
from dataclasses import dataclass, field
from pathlib import Path

from lerobot_bottle.cli.common import Command, DatasetPlace, PolicyFolder, output_folder
from lerobot_bottle.errors import UserError
from lerobot_bottle.files import read_json
from lerobot_bottle.settings import examples
from lerobot_bottle.tasks import TaskOptions


@dataclass
class Export(Command):
    """Write a policy as ONNX, with a runtime that needs only numpy and onnxruntime."""

    policy: PolicyFolder = field(default_factory=PolicyFolder)
    # By default a new folder under outputs. `publish` uploads the folder `onnx` of a bundle.
    output_dir: Path | None = None

    def execute(self) -> None:
        folder, out = self.policy.locate(), output_folder(self.output_dir, "export")
        from lerobot_bottle.release.export import export

        figures = export(folder, out)
        print(f"Exported to {out}. Its actions are within {figures['error']:.1e} of their range of PyTorch's.")
        print(f"One inference on one thread: {figures['p50_ms']:.2f} ms, and {figures['p99_ms']:.2f} ms at p99.")
        print(f"Check it on another machine with: python {shlex.quote(str(out / 'runtime.py'))}")


@dataclass
class Publish(Command):
    """Upload a policy or a dataset to the Hub with its card, as one commit. It is private unless you say otherwise."""

    policy: PolicyFolder = field(default_factory=PolicyFolder)
    dataset: DatasetPlace = field(default_factory=DatasetPlace)
    # NAMESPACE/NAME on the Hub. For a dataset, its own name by default.
    repo_id: str = ""
    private: bool = True
    # Upload even if the repo holds another policy or dataset.
    replace: bool = False
    # Check and list the files, and upload nothing.
    dry_run: bool = False

    def execute(self) -> None:
        from lerobot_bottle.release.hub import Destination, publish_dataset, publish_policy

        if bool(self.policy.path) == bool(self.dataset.repo_id or self.dataset.root):
            raise UserError("Name one thing to publish: --policy.path, or --dataset.repo_id.")
        to = Destination(self.repo_id or self.dataset.repo_id, self.private, self.replace, self.dry_run)
        commit = (
            publish_policy(self.policy.locate(), to) if self.policy.path else publish_dataset(self.dataset.folder(), to)
        )
        visibility = "privately" if self.private else "publicly"
        print(f"Published {visibility}: {commit.repo_url}" if commit else "A dry run: nothing was uploaded.")


@dataclass
class List(Command):
    """Show the tasks, the reference policies and the example configs."""

    def execute(self) -> None:
        from lerobot_bottle.policies.checkpoint import reference_policies

        print("Tasks (--env.type)")
        for name, options in TaskOptions.get_known_choices().items():
            print(f"  {name:<26} {options.info.gym_id}  {options.info.instruction}")
        print(f"Policies (--policy.path)\n  {'expert':<26} the task's script\n  {'zero':<26} holds still")
        for name, folder in reference_policies().items():
            result = read_json(folder / "report.json")
            print(f"  {name:<26} {result['successes']} of {result['episodes']} on {result['env']['type']}")
        titles = {"": "Randomisation (--env.randomization)\n  none, default, wide", "suites": "Suites (--suite)"}
        titles |= {"curricula": "Curricula (--env.curriculum)", "cells": "Desks (--env.cell)"}
        titles |= {"recipes": "GPU recipes (lerobot-train --config_path)"}
        for kind, title in titles.items():
            print(title)
            for name, path in examples(kind).items():
                print(f"  {name:<26} {path}")
