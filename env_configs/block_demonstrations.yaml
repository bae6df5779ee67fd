# The scenes of block_lift's generated demonstrations: wide, but with the wrist cameras nearer to their mountings.
# Otherwise a policy takes a block that is 2 cm off for a camera that is turned, and does not correct.
base: wide
ranges:
  left_wrist_turn_deg: [-1.5, 1.5]
  right_wrist_turn_deg: [-1.5, 1.5]
  left_wrist_shift_m: [-0.003, 0.003]
  right_wrist_shift_m: [-0.003, 0.003]
