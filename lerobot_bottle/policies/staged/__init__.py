"""The G1's pick as one policy: a learned approach, a scripted ingress, and a grasp with a learned residual."""
