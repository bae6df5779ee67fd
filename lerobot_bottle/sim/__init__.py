"""Batched physics, cameras, randomisation, IK and contacts. Nothing here knows a task."""
