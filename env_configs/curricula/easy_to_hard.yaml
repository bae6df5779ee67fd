# Copy this file, edit it, and pass it as `lerobot-train --policy.type=ppo --env.curriculum=FILE`.

# Each stage changes some --env.* options, until its sampled success or its count of steps is reached.
stages:
  - env: {randomization: none}
    until: {success: 0.5, steps: 2400}
  - env: {randomization: wide, disturbances: true}

# A term's weight, and the parts of the training between which it grows from nothing. Other terms keep the task's own.
rewards:
  jerk: {weight: -1, ramp: [0.3, 0.7]}
