<!-- A Franka Panda with its hand. Frames, masses, inertias and the fingertips' boxes are Franka's figures (franka_ros,
     Apache-2.0). The other shapes and the motors' inertias are estimates. Joint limits, motors and the fingers' coupling
     are added from the robot's description. -->
<mujoco model="panda">
  <compiler eulerseq="XYZ"/>
  <option integrator="implicitfast"/>
  <default>
    <joint type="hinge" axis="0 0 1" armature="0.3"/>
    <!-- Drawn, and collides. -->
    <geom type="capsule" density="0" group="1" material="robot"/>
    <default class="finger">
      <joint type="slide" axis="0 1 0" armature="2"/>
      <!-- The fingers meet everything but each other. -->
      <geom type="box" conaffinity="0"/>
    </default>
    <!-- Drawn only. -->
    <default class="shell"><geom group="2" contype="0" conaffinity="0"/></default>
  </default>
  <asset>
    <material name="robot" rgba="0.93 0.93 0.93 1"/>
  </asset>
  <worldbody>
    <body name="base">
      <geom fromto="-0.07 0 0.06 0 0 0.07" size="0.075"/>
      <body name="link1" pos="0 0 0.333">
        <joint name="joint1"/>
        <inertial mass="4.970684" pos="0.003875 0.002081 -0.04762" fullinertia="0.70337 0.70661 0.009117 -0.000139 0.006772 0.019169"/>
        <geom fromto="0 0 -0.12 0 0 -0.02" size="0.058"/>
        <body name="link2" euler="-90 0 0">
          <joint name="joint2"/>
          <inertial mass="0.646926" pos="-0.003141 -0.02872 0.003495" fullinertia="0.007962 0.02811 0.025995 -0.003925 0.010254 0.000704"/>
          <geom class="shell" fromto="0 0 -0.065 0 0 0.065" size="0.06"/>
          <geom fromto="0 0 0 0 -0.19 0" size="0.055"/>
          <body name="link3" pos="0 -0.316 0" euler="90 0 0">
            <joint name="joint3"/>
            <inertial mass="3.228604" pos="0.027518 0.039252 -0.066502" fullinertia="0.037242 0.036155 0.01083 -0.004761 -0.011396 -0.012805"/>
            <geom class="shell" fromto="0 0 -0.11 0.0825 0.04 0" size="0.055"/>
            <body name="link4" pos="0.0825 0 0" euler="90 0 0">
              <joint name="joint4"/>
              <inertial mass="3.587895" pos="-0.05317 0.104419 0.027454" fullinertia="0.025853 0.019552 0.028323 0.007796 -0.001332 0.008641"/>
              <geom fromto="0 0 0.03 -0.0825 0.12 0" size="0.055"/>
              <body name="link5" pos="-0.0825 0.384 0" euler="-90 0 0">
                <joint name="joint5"/>
                <inertial mass="1.225946" pos="-0.011953 0.041065 -0.038437" fullinertia="0.035549 0.029474 0.008627 -0.002117 -0.004037 0.000229"/>
                <geom fromto="0 0 -0.23 0 0.07 0" size="0.045"/>
                <body name="link6" euler="90 0 0">
                  <joint name="joint6"/>
                  <inertial mass="1.666555" pos="0.060149 -0.014117 -0.010517" fullinertia="0.001964 0.004354 0.005433 0.000109 -0.001158 0.000341"/>
                  <geom fromto="0 0 0 0.088 0.01 0" size="0.047"/>
                  <body name="link7" pos="0.088 0 0" euler="90 0 0">
                    <joint name="joint7"/>
                    <inertial mass="0.735522" pos="0.010517 -0.004252 0.061597" fullinertia="0.012516 0.010027 0.004815 -0.000428 -0.001196 -0.000741"/>
                    <geom class="shell" type="cylinder" pos="0 0 0.065" size="0.044 0.042"/>
                    <body name="hand" pos="0 0 0.107" euler="0 0 -45">
                      <inertial mass="0.73" pos="-0.01 0 0.03" diaginertia="0.001 0.0025 0.0017"/>
                      <!-- The maker's tool point. As on our other arms, z points out of the jaws, which close along x. -->
                      <site name="tool" pos="0 0 0.1034" euler="0 0 90" group="3"/>
                      <geom fromto="0 -0.072 0.034 0 0.072 0.034" size="0.031"/>
                      <body name="left_finger" pos="0 0 0.0584" childclass="finger">
                        <joint name="gripper"/>
                        <inertial mass="0.015" pos="0 0 0" diaginertia="2.375e-6 2.375e-6 7.5e-7"/>
                        <geom class="shell" type="box" pos="0 0.0175 0.02" size="0.01 0.007 0.02"/>
                        <geom name="left_tip" pos="0 0.00758 0.04525" size="0.00875 0.0076 0.00925" rgba="0.15 0.15 0.16 1"/>
                      </body>
                      <body name="right_finger" pos="0 0 0.0584" euler="0 0 180" childclass="finger">
                        <joint name="follower"/>
                        <inertial mass="0.015" pos="0 0 0" diaginertia="2.375e-6 2.375e-6 7.5e-7"/>
                        <geom class="shell" type="box" pos="0 0.0175 0.02" size="0.01 0.007 0.02"/>
                        <geom name="right_tip" pos="0 0.00758 0.04525" size="0.00875 0.0076 0.00925" rgba="0.15 0.15 0.16 1"/>
                      </body>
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
  <contact>
    <!-- MuJoCo skips a body and its parent, but not when the parent is fixed to the world. -->
    <exclude body1="base" body2="link1"/>
  </contact>
</mujoco>
