# One pretrained ResNet18 for the three cameras and a transformer of 4 layers, for a GPU:
# lerobot-train --config_path=THIS_FILE
steps: 40000
batch_size: 64
num_workers: 4
env:
  type: block_lift
  observation_height: 168
  observation_width: 224
  demonstrations: 2000
policy:
  type: act_lite
  backbone: resnet18
  finder: false
  tool_space_arms: 0
  state_layers: []
  state_history: 1
  loss_huber: 0
  loss_horizon: 0
  augment_color: 0.2
  image_height: 168
  image_width: 224
  dim_model: 256
  n_heads: 8
  dim_feedforward: 1024
  n_encoder_layers: 4
  n_decoder_layers: 4
  actions_per_query: 1
  execution: ensemble
  dropout: 0.1
  optimizer_lr: 1.0e-4
  optimizer_lr_resnet: 1.0e-5
