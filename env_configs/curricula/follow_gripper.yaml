# How PPO learns follow_gripper. bottle_lift.yaml explains the keys.
stages:
  - until: {steps: 1000}

  # The prices of moving come in once it can follow.
  - rewards: {effort: -0.3, jerk: -12}
    ramp_steps: 2000
