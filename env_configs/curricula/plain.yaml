# For a task with no curriculum of its own: one stage, with the first weights of its rewards.
stages:
  - horizon: 1
