# A network of full ACT size for the UR5, for a GPU: lerobot-train --config_path=THIS_FILE
# The task's own recipe fills in the rest: 16 frames of history, chunks of 20, and the adaptive rule.
steps: 40000
batch_size: 32
num_workers: 4
env:
  type: bottle_lift_ur5
  observation_height: 200
  observation_width: 320
  demonstrations: 1500
policy:
  type: act_lite
  backbone: resnet18
  finder: false
  image_height: 200
  image_width: 320
  use_vae: true
  latent_dim: 32
  dim_model: 512
  n_heads: 8
  dim_feedforward: 3200
  n_encoder_layers: 4
  n_decoder_layers: 1
  actions_per_query: 1
  dropout: 0.1
  optimizer_lr: 1.0e-4
  optimizer_lr_resnet: 1.0e-5
