# Copy this file, edit it, and pass it as --env.randomization=FILE. docs/tasks.md lists every family and range.

# Where to begin: none, default or wide.
base: default

# A family's spread: 0 is off, 1 the default, 1.5 as in `wide`.
scale:
  light: 1.5
  delay: 1

# A range of your own, as [low, high]. Equal ends fix the value.
ranges:
  bottle_radius_m: [0.020, 0.024]
  bottle_mass_kg: [0.05, 0.10]
