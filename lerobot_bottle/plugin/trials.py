"""`lerobot-rollout --strategy.type=trials`: attempts on the guarded arm, judged by its operator."""

from datetime import date
from pathlib import Path
from typing import Any

from lerobot.rollout.strategies.base import BaseStrategy

from lerobot_bottle.contract import stored
from lerobot_bottle.errors import UserError
from lerobot_bottle.evaluation import report
from lerobot_bottle.files import atomic, atomic_folder, shipped, write_json
from lerobot_bottle.hardware.operator import Operator
from lerobot_bottle.policies.checkpoint import find_local, locate
from lerobot_bottle.policies.player import identity
from lerobot_bottle.release import trials
from lerobot_bottle.release.bundle import CARD, copy_bundle, read_evidence
from lerobot_bottle.release.card import render_card


def results_folder(policy: str, given: Path | None) -> Path:
    """A bundle of this policy that may be written to. It is made if need be."""
    source, local = locate(policy), find_local(policy)
    own = local and not local.resolve().is_relative_to(shipped("policies").resolve())
    folder = given.expanduser() if given else source if own else Path("outputs") / f"{Path(policy).name}_trials"
    if not stored.is_whole(folder):
        with atomic_folder(folder) as partial:
            copy_bundle(source, partial)
    elif identity(stored.read(folder)) != identity(stored.read(source)):
        raise UserError(f"{folder} holds another policy and is left as it is. Choose another --strategy.output_dir.")
    read_evidence(folder)
    return folder


class Trials(BaseStrategy):
    def run(self, ctx: Any) -> None:
        robot, folder, stop = ctx.hardware.robot_wrapper.inner, self.config.output_dir, ctx.runtime.shutdown_event
        operator, outcomes = Operator(robot.config.port), list[str]()
        record = read_evidence(folder).get(trials.FILE) or {
            "format_version": trials.FORMAT_VERSION,
            "policy": identity(robot.contract),
            "runs": [],
        }
        about = {"date": str(date.today()), "emulated": robot.emulated, "transfer": robot.config.transfer}

        def save() -> None:
            timing = {"steps": robot.counts["steps"], "late_steps": robot.counts["late"]}
            run = {**about, "note": self.config.note, **timing, "outcomes": outcomes}
            write_json(folder / trials.FILE, record | {"runs": [*record["runs"], run]})

        try:
            for number in range(1, self.config.episodes + 1):
                robot.return_to_start()
                operator.do(f"Trial {number}: stand the bottle somewhere new, and keep clear.", "place_bottle")
                if stop.is_set():
                    break
                outcomes.append("stopped")  # Every start counts, however it ends.
                save()
                self.reset_control_state()
                super().run(ctx)
                if stop.is_set():
                    break
                succeeded = operator.judge("Did it hold the bottle upright, 10 cm up, for 2 s, and hit nothing?")
                outcomes[-1] = "success" if succeeded else "failure"
                save()
        finally:
            if outcomes:
                save()
                with atomic(folder / CARD) as partial:
                    partial.write_text(render_card(folder), encoding="utf-8")
                score = report.headline({"successes": outcomes.count("success"), "episodes": len(outcomes)})
                late = f"{robot.counts['late']} of {robot.counts['steps']} control steps were late"
                print(f"{'Emulated' if robot.emulated else 'Real'} trials: {score}; {late}.\nCard: {folder / CARD}")
