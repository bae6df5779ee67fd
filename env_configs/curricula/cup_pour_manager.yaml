# How the manager of `hierarchical` learns. It cannot change how a skill holds the cup, so it is paid for progress alone.
# Otherwise it takes turns at lifting and pouring, and hovers beside the vessel.
stages:
  - rewards: {upright: 0, lift: 0, align: 0, carry: 0, tilt: 0, progress: 36}
    until: {success: 0.4, steps: 600}

  # By now it pours, but straight off the table. This price teaches it to lift first.
  - rewards: {drag: -20}
