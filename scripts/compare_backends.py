"""The expert's outcomes in each task, on the default back end and on MuJoCo Warp.

python scripts/compare_backends.py [EPISODES]
"""

import sys
import time

from lerobot_bottle.evaluation import report
from lerobot_bottle.tasks import TaskOptions
from lerobot_bottle.tasks.options import BACKENDS, TEST_SEEDS

if __name__ == "__main__":
    seeds = TEST_SEEDS[: int(sys.argv[1]) if sys.argv[1:] else 64]
    for name, options in TaskOptions.get_known_choices().items():
        cells, outcomes = [], []
        for backend in BACKENDS:
            began = time.process_time()
            result = report.score(report.baseline("expert", options(backend=backend)), seeds, f"{name} {backend}")
            cells.append(f"{backend} {result['successes']} in {time.process_time() - began:.0f} CPU-seconds")
            outcomes.append([trial["outcome"] for trial in result["trials"]])
        same = sum(one == other for one, other in zip(*outcomes, strict=True))
        print(f"{name}: {', '.join(cells)}; {same} of {len(seeds)} end alike", flush=True)
