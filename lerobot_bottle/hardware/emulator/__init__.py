"""An SO-101 pair and its cameras in software, behind the ports that LeRobot's own drivers open."""
