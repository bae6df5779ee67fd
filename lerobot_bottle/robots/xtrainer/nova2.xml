<!-- A Dobot Nova 2 with the X-Trainer's gripper. The arm's frames, masses and inertias are Dobot's figures
     (DOBOT_6Axis_ROS2_V4, MIT). The shapes, the gripper's masses and the motors' inertias are estimates. -->
<mujoco model="nova2">
  <compiler eulerseq="XYZ"/>
  <option integrator="implicitfast"/>
  <default>
    <joint type="hinge" axis="0 0 1" armature="0.6"/>
    <!-- Drawn, and collides. -->
    <geom type="capsule" density="0" group="1" material="robot"/>
    <default class="wrist"><joint armature="0.2"/></default>
    <default class="finger">
      <joint type="slide" axis="1 0 0" armature="1"/>
      <!-- The fingers meet everything but each other. -->
      <geom type="box" conaffinity="0" rgba="0.12 0.12 0.13 1"/>
    </default>
    <!-- Drawn only. -->
    <default class="shell"><geom group="2" contype="0" conaffinity="0"/></default>
  </default>
  <asset>
    <material name="robot" rgba="0.9 0.9 0.92 1"/>
  </asset>
  <worldbody>
    <body name="base">
      <geom type="cylinder" pos="0 0 0.08" size="0.055 0.08"/>
      <body name="link1" pos="0 0 0.2234">
        <joint name="joint1"/>
        <inertial mass="0.803371" pos="0 -0.021872 -0.023624" fullinertia="0.00168 0.00147 0.001037 0 0 0.000442"/>
        <geom class="shell" fromto="0 0 -0.02 0 -0.1 0" size="0.05"/>
        <body name="link2" euler="90 90 0">
          <joint name="joint2"/>
          <inertial mass="1.57816" pos="-0.150314 0 0.093145" fullinertia="0.001567 0.02164 0.021736 0 -0.001152 0"/>
          <geom fromto="0 0 0.11 -0.28 0 0.11" size="0.042"/>
          <body name="link3" pos="-0.28 0 0">
            <joint name="joint3"/>
            <inertial mass="0.998674" pos="-0.118295 0 0.011301" fullinertia="0.000776 0.009382 0.009401 0 0.000544 0"/>
            <geom fromto="0 0 0.015 -0.22501 0 0.015" size="0.036"/>
            <geom class="shell" fromto="0 0 0.015 0 0 0.1" size="0.04"/>
            <body name="link4" pos="-0.22501 0 0.1175" euler="0 0 -90" childclass="wrist">
              <joint name="joint4"/>
              <inertial mass="0.441609" pos="0 -0.022655 -0.020459" fullinertia="0.000641 0.000455 0.000483 0 0 0.000213"/>
              <geom fromto="0 0 0 0 -0.07 0" size="0.035"/>
              <geom class="shell" fromto="0 0 0 0 0 -0.09" size="0.035"/>
              <body name="link5" pos="0 -0.12 0" euler="90 0 0">
                <joint name="joint5"/>
                <inertial mass="0.574835" pos="0 0.001913 -0.007611" fullinertia="0.000663 0.000398 0.000641 0 0 -0.00012"/>
                <geom fromto="0 -0.03 0 0 0.05 0" size="0.035"/>
                <!-- The flange. z points out of the jaws, which close along x, and the camera is towards -y. -->
                <body name="link6" pos="0 0.088004 0" euler="-90 0 0">
                  <joint name="joint6"/>
                  <inertial mass="0.124247" pos="0 -0.000049 -0.019692" diaginertia="4.97e-5 4.99e-5 7.67e-5"/>
                  <site name="tool" pos="0 0 0.197" group="3"/>
                  <body name="hand">
                    <inertial mass="0.6" pos="0 -0.005 0.055" diaginertia="0.0007 0.0009 0.0005"/>
                    <geom type="box" pos="0 0 0.045" size="0.048 0.018 0.045"/>
                    <geom type="box" pos="0 -0.055 0.009" size="0.021 0.031 0.009" rgba="0.12 0.12 0.13 1"/>
                    <body name="finger_a" childclass="finger">
                      <joint name="gripper"/>
                      <inertial mass="0.03" pos="0.005 0 0.15" diaginertia="2e-5 2e-5 2e-6"/>
                      <geom name="tip_a" pos="0.004 0 0.1465" size="0.004 0.009 0.0555"/>
                    </body>
                    <body name="finger_b" euler="0 0 180" childclass="finger">
                      <joint name="follower"/>
                      <inertial mass="0.03" pos="0.005 0 0.15" diaginertia="2e-5 2e-5 2e-6"/>
                      <geom name="tip_b" pos="0.004 0 0.1465" size="0.004 0.009 0.0555"/>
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
