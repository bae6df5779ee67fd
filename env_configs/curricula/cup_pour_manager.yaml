# What the manager of `hierarchical` is paid. It cannot change how a skill holds the cup, so those terms are left out.
# Without `onward` it lifts and pours by turns, and hovers beside the vessel. Without `drag` it never lifts.
stages:
  - rewards: {upright: 0, lift: 0, align: 0, carry: 18, tipping: 5, onward: 16, drag: -28}
