"""Publishes every reference policy as NAMESPACE/NAME. Further flags go to `lerobot-bottle publish`.

python scripts/publish_references.py NAMESPACE [--dry_run] [--private=false] [--replace]
"""

import argparse

from lerobot_bottle.cli import main
from lerobot_bottle.policies.checkpoint import reference_policies

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("namespace")
    args, flags = parser.parse_known_args()
    for name, folder in reference_policies().items():
        main(["publish", f"--policy.path={folder}", f"--repo_id={args.namespace}/{name}", *flags])
