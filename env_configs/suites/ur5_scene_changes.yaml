# For bottle_lift_ur5. Each condition has the tool's starts 1.5 times as wide, and one more thing that varies.
conditions:
  wider_starts: {base: none, scale: {tool_start: 1.5}}
  bottle_pose: {base: none, scale: {tool_start: 1.5, bottle_position: 1.5}}
  table_pose: {base: none, scale: {tool_start: 1.5, table_pose: 1}}
  base_pose: {base: none, scale: {tool_start: 1.5, base_pose: 1}}
  camera: {base: none, scale: {tool_start: 1.5, camera_pose: 1, field_of_view: 1}}
  lighting: {base: none, scale: {tool_start: 1.5, light: 1}}
  materials: {base: none, scale: {tool_start: 1.5, colors: 1, textures: 1}}
  image_noise: {base: none, scale: {tool_start: 1.5, image_noise: 1, image_gain: 1}}
  camera_1.5_times: {base: none, scale: {tool_start: 1.5, camera_pose: 1.5, field_of_view: 1.5}}
  wide: wide
