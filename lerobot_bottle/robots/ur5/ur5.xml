<!-- A UR5 CB3 with an RG2 and a D455. The arm's frames, masses and inertias are Universal Robots' figures (its ROS 2
     description, BSD-3), and the gripper's frames, masses and boxes are OnRobot's (onrobot-ros2, BSD-3). The arm's shapes
     and the motors' inertias are estimates. Joint limits, motors and the linkage are added from the robot's description. -->
<mujoco model="ur5">
  <compiler eulerseq="XYZ"/>
  <option integrator="implicitfast"/>
  <default>
    <joint type="hinge" axis="0 0 1" armature="2"/>
    <!-- Drawn, and collides. -->
    <geom type="capsule" density="0" group="1" material="robot"/>
    <default class="wrist"><joint armature="0.3"/></default>
    <default class="rg2">
      <joint axis="0 1 0" armature="0.004"/>
      <geom type="box"/>
      <!-- The linkage's parts interlock, so they collide with everything but each other and their housing. -->
      <default class="linkage"><geom conaffinity="0"/></default>
    </default>
    <!-- Drawn only. -->
    <default class="cap"><geom type="cylinder" group="2" contype="0" conaffinity="0" rgba="0.45 0.65 0.8 1"/></default>
  </default>
  <asset>
    <material name="robot" rgba="0.72 0.74 0.76 1"/>
  </asset>
  <worldbody>
    <!-- The controller's base frame. -->
    <body name="base" pos="0 0 0.1">
      <site name="base" group="3"/>
      <geom class="cap" pos="0 0 -0.45" size="0.09 0.45" rgba="0.2 0.2 0.22 1"/>
      <geom class="cap" pos="0 0 0.012" size="0.075 0.012"/>
      <body name="shoulder" pos="0 0 0.089159">
        <joint name="shoulder_pan"/>
        <inertial mass="3.7" pos="0 -0.00193 -0.02561" diaginertia="0.014972 0.014972 0.010406"/>
        <geom fromto="0 0 -0.02 0 0 0.015" size="0.058"/>
        <body name="upper_arm" euler="90 0 0">
          <joint name="shoulder_lift"/>
          <inertial mass="8.393" pos="-0.2125 0 0.11336" diaginertia="0.015107 0.133886 0.133886"/>
          <geom fromto="0 0 0.136 -0.425 0 0.136" size="0.045"/>
          <geom class="cap" pos="0 0 0.12" size="0.058 0.08"/>
          <geom class="cap" pos="-0.425 0 0.09" size="0.058 0.11"/>
          <body name="forearm" pos="-0.425 0 0">
            <joint name="elbow"/>
            <inertial mass="2.33" pos="-0.24225 0 0.0265" diaginertia="0.004095 0.031217 0.031217"/>
            <geom fromto="0 0 0.016 -0.39225 0 0.016" size="0.038"/>
            <geom class="cap" pos="-0.39225 0 0.02" size="0.04 0.06"/>
            <body name="wrist_1" pos="-0.39225 0 0.10915" childclass="wrist">
              <joint name="wrist_1"/>
              <inertial mass="1.219" pos="0 -0.01634 -0.0018" diaginertia="0.002014 0.002014 0.002194"/>
              <geom fromto="0 0.02 0 0 -0.02 0" size="0.038"/>
              <body name="wrist_2" pos="0 -0.09465 0" euler="90 0 0">
                <joint name="wrist_2"/>
                <inertial mass="1.219" pos="0 0.01634 -0.0018" diaginertia="0.001831 0.001831 0.002194"/>
                <geom fromto="0 -0.02 0 0 0.04 0" size="0.038"/>
                <!-- The flange. z points out of the jaws, which close along x, and the camera is towards -y. -->
                <body name="wrist_3" pos="0 0.0823 0" euler="-90 0 0">
                  <joint name="wrist_3"/>
                  <inertial mass="0.1879" pos="0 0 -0.001159" diaginertia="8.062e-5 8.062e-5 1.3212e-4"/>
                  <!-- Between the pads, when they are 65 mm apart. -->
                  <site name="tool" pos="0 0 0.2" group="3"/>
                  <body name="gripper" childclass="rg2">
                    <inertial mass="0.657289" pos="-0.00035 -0.000194 0.0641" diaginertia="0.000969 0.001045 0.000212"/>
                    <geom pos="0 0 0.0325" size="0.0375 0.0355 0.035"/>
                    <geom class="linkage" pos="0 0 0.0865" size="0.032 0.0185 0.0591"/>
                    <body name="camera" pos="0 -0.08 0.03">
                      <inertial mass="0.15" pos="0 0 0" diaginertia="2e-5 2e-4 2e-4"/>
                      <geom pos="0 -0.01 0" size="0.062 0.0145 0.013" rgba="0.6 0.6 0.62 1"/>
                      <geom class="cap" type="box" pos="0 0.025 0" size="0.02 0.022 0.004" rgba="0.1 0.25 0.7 1"/>
                    </body>
                    <body name="left_outer" pos="0.01695 0 0.12334" childclass="linkage">
                      <joint name="gripper"/>
                      <inertial mass="0.00095" pos="-0.0025 0 0.054943" diaginertia="1e-7 1e-7 1e-7"/>
                      <geom pos="0 0 0.0275" size="0.0045 0.0115 0.0325" euler="0 -3.4 0"/>
                      <body name="left_finger" pos="-0.0025 0 0.054943">
                        <joint name="left_finger"/>
                        <inertial mass="0.015694" pos="-0.0094 0 0.0241" diaginertia="4e-6 4e-6 1e-6"/>
                        <geom pos="-0.0057 0 0.01" size="0.0045 0.0115 0.01" euler="0 -28.6 0"/>
                        <geom name="left_pad" pos="-0.01323 0 0.0379" size="0.005725 0.0101 0.0149" rgba="0.1 0.1 0.11 1"/>
                      </body>
                    </body>
                    <body name="left_inner" pos="0.00745 0 0.13984" childclass="linkage">
                      <joint name="left_inner"/>
                      <inertial mass="0.011053" pos="-0.0015 0 0.024342" diaginertia="4.2e-6 4.6e-6 5.3e-7"/>
                      <geom pos="0 0 0.0275" size="0.0045 0.0115 0.0325" euler="0 -3.4 0"/>
                    </body>
                    <body name="right_outer" pos="-0.01705 0 0.12334" euler="0 0 180" childclass="linkage">
                      <joint name="right_outer"/>
                      <inertial mass="0.00095" pos="-0.0025 0 0.054943" diaginertia="1e-7 1e-7 1e-7"/>
                      <geom pos="0 0 0.0275" size="0.0045 0.0115 0.0325" euler="0 -3.4 0"/>
                      <body name="right_finger" pos="-0.0025 0 0.054943">
                        <joint name="right_finger"/>
                        <inertial mass="0.015694" pos="-0.0094 0 0.0241" diaginertia="4e-6 4e-6 1e-6"/>
                        <geom pos="-0.0057 0 0.01" size="0.0045 0.0115 0.01" euler="0 -28.6 0"/>
                        <geom name="right_pad" pos="-0.01323 0 0.0379" size="0.005725 0.0101 0.0149" rgba="0.1 0.1 0.11 1"/>
                      </body>
                    </body>
                    <body name="right_inner" pos="-0.00755 0 0.13984" euler="0 0 180" childclass="linkage">
                      <joint name="right_inner"/>
                      <inertial mass="0.011053" pos="-0.0015 0 0.024342" diaginertia="4.2e-6 4.6e-6 5.3e-7"/>
                      <geom pos="0 0 0.0275" size="0.0045 0.0115 0.0325" euler="0 -3.4 0"/>
                    </body>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
