"""Our policy types, and what every trained policy shares: its contract and the way that it is run."""
