# For a desk that nobody measured. Scripted episodes that are mixed with recordings use it, unless there is a cell.
base: wide

ranges:
  front_shift_m: [-0.15, 0.15]
  front_turn_deg: [-15, 15]
  front_fov_change_deg: [-15, 20]
  wrist_shift_m: [-0.006, 0.006]
  wrist_turn_deg: [-5, 5]
  wrist_fov_change_deg: [-8, 8]
  calibration_offset_deg: [-8, 8]
  bottle_radius_m: [0.017, 0.036]
  bottle_height_m: [0.11, 0.24]
