# A desk that differs from the task's own, to rehearse on: `lerobot-bottle emulate --env.cell=another_desk`.
# `lerobot-bottle check` writes such a file for yours. docs/real_arm.md explains each key.
format_version: 1

joints:
  elbow_flex: {sign: 1, offset_deg: 7}

# 15 cm from the task's own place, turned by 20 degrees, with a wider lens.
cameras:
  front: {position: [0.62, 0.15, 0.42], look_at: [0.29, -0.0267, 0.05], fovy_deg: 80}

bottle: {diameter_mm: 65, height_mm: 210, mass_kg: 0.1}
