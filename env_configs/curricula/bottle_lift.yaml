# How PPO learns bottle_lift. Copy this file, edit it, and pass it as `--env.curriculum=FILE`.
# A stage lasts `until` its sampled `success` or its count of `steps` is reached. Its `env` changes some --env.* options,
# such as `env: {randomization: wide, disturbances: true}`. Its `rewards` change weights, from that stage on.
stages:
  - until: {success: 0.4}

  # Caution comes only once it can lift, or it would learn to keep away from the bottle.
  - rewards: {knock: -6, haste: -3, failure: -120, effort: -3, jerk: -3}
    # A short sight finds the grip quickly. With it, though, caution would soon seem better than any lift.
    horizon: 2
    ramp_steps: 1500
    until: {steps: 1500}

  # Shoves teach it to recover, which a policy that is distilled from it has to see.
  - env: {disturbances: true}
