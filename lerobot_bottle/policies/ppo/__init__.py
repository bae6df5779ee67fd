"""Proximal policy optimisation (Schulman et al., 2017), inside `lerobot-train`'s own loop."""
