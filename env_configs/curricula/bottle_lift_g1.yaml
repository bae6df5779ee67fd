# Each stage of bottle_lift_g1 learns with its first weights. `run` raises the bottle's mass from training to training.
stages:
  - horizon: 1
