<!-- The upper body, right arm and Inspire DFQ hand of a Unitree G1, in capsules and boxes. Link frames, masses and
     inertias are Unitree's figures (unitree_ros, BSD-3). The hand's shapes were measured from its meshes, and the rest
     are estimates. Joint limits, motors and the hand's linkage are added from the robot's description. -->
<mujoco model="g1">
  <compiler eulerseq="XYZ"/>
  <option integrator="implicitfast"/>
  <default>
    <joint type="hinge" armature="0.01"/>
    <geom type="capsule" density="0"/>
    <default class="finger"><joint armature="0.002"/></default>
    <!-- Drawn only. -->
    <default class="shell"><geom group="2" contype="0" conaffinity="0" material="robot"/></default>
    <default class="dark"><geom group="2" contype="0" conaffinity="0" rgba="0.16 0.16 0.18 1"/></default>
    <!-- Collides only. -->
    <default class="hull"><geom group="3"/></default>
  </default>
  <asset>
    <material name="robot" rgba="0.78 0.79 0.82 1"/>
  </asset>
  <worldbody>
    <!-- The maker's torso frame, when the robot stands at a table that is 0.8 m high. -->
    <body name="base" pos="0 0 0.037">
      <geom class="shell" fromto="0 -0.04 0.09 0 -0.045 0.235" size="0.066"/>
      <geom class="shell" fromto="0 0.04 0.09 0 0.045 0.235" size="0.066"/>
      <geom class="shell" type="box" pos="0 0 0.165" size="0.064 0.045 0.125"/>
      <geom class="dark" fromto="0 0 0.05 0 0 -0.5" size="0.06"/>
      <geom class="dark" fromto="0 0 0.3 0 0 0.34" size="0.025"/>
      <geom class="dark" fromto="-0.003 0 0.39 -0.003 0 0.42" size="0.052"/>
      <geom class="shell" fromto="0 0.14 0.245 0 0.17 0.05" size="0.033"/>
      <geom class="shell" fromto="0 0.17 0.05 0.02 0.18 -0.2" size="0.03"/>
      <geom class="hull" type="box" pos="0 0 0.15" size="0.07 0.1 0.15"/>
      <body name="shoulder_pitch" pos="0.003956 -0.10021 0.24778" euler="-16.003 0.003 0.011">
        <joint name="shoulder_pitch" axis="0 1 0"/>
        <inertial mass="0.718" pos="0 -0.03589 -0.01163" fullinertia="0.000429 0.000453 0.000423 9.2e-06 6.4e-06 -2.26e-05"/>
        <geom class="shell" fromto="0 0 0 0 -0.04 -0.01" size="0.036"/>
        <body name="shoulder_roll" pos="0 -0.038 -0.013831" euler="16 0 0">
          <joint name="shoulder_roll" axis="1 0 0"/>
          <inertial mass="0.643" pos="-0.00023 -0.00727 -0.06324" fullinertia="0.000618 0.000691 0.000389 1e-06 8.7e-06 5.3e-06"/>
          <geom class="shell" fromto="-0.004 -0.006 -0.02 -0.004 -0.006 -0.07" size="0.03"/>
          <geom class="hull" fromto="-0.004 -0.006 -0.02 -0.004 -0.006 -0.07" size="0.03"/>
          <body name="shoulder_yaw" pos="0 -0.00624 -0.1032">
            <joint name="shoulder_yaw" axis="0 0 1"/>
            <inertial mass="0.734" pos="0.01077 0.00295 -0.07201" fullinertia="0.000999 0.00106 0.000435 -7.9e-06 0.000141 2.86e-05"/>
            <geom class="shell" fromto="0 0 -0.01 0.012 0 -0.07" size="0.033"/>
            <geom class="hull" fromto="0 0 -0.01 0.012 0 -0.07" size="0.033"/>
            <body name="elbow" pos="0.015783 0 -0.080518">
              <joint name="elbow" axis="0 1 0"/>
              <inertial mass="0.6" pos="0.06496 -0.00445 -0.01006" fullinertia="0.000289 0.000415 0.00042 -6.53e-05 1.72e-05 5.6e-06"/>
              <geom class="shell" fromto="0 0 -0.004 0.095 0 -0.01" size="0.031"/>
              <geom class="hull" fromto="0.02 0 -0.01 0.095 0 -0.01" size="0.031"/>
              <body name="wrist_roll" pos="0.1 -0.001888 -0.01">
                <joint name="wrist_roll" axis="1 0 0"/>
                <inertial mass="0.085445" pos="0.01714 -0.00054 0" fullinertia="4.82e-05 3.72e-05 5.48e-05 4.25e-06 5.11e-09 1.24e-09"/>
                <geom class="dark" fromto="0 0 0 0.02 0 0" size="0.027"/>
                <body name="wrist_pitch" pos="0.038 0 0">
                  <joint name="wrist_pitch" axis="0 1 0"/>
                  <inertial mass="0.48405" pos="0.023 0.00112 -0.00112" fullinertia="0.000166 0.00043 0.00043 1.23e-05 1.23e-05 -8.14e-07"/>
                  <geom class="shell" fromto="0.005 0 0 0.04 0 0" size="0.029"/>
                  <geom class="hull" fromto="0.02 0 0 0.05 0 0" size="0.029"/>
                  <body name="wrist_yaw" pos="0.046 0 0">
                    <joint name="wrist_yaw" axis="0 0 1"/>
                    <inertial mass="0.084576" pos="0.022 -0.00049 0.00054" fullinertia="4.93e-05 5.97e-05 3.93e-05 4.57e-07 4.46e-06 -4.32e-07"/>
                    <geom class="dark" fromto="0.01 0 0 0.05 0 0" size="0.027"/>
                    <body name="hand" pos="0.0415 0 0" euler="180 0 -90" childclass="finger">
                      <inertial mass="0.14143" pos="-0.00253 -0.06605 0.00196" fullinertia="0.000123 8.38e-05 7.67e-05 2.17e-06 1.77e-06 -1.66e-06"/>
                      <!-- x points along the fingers, y out of the palm and z up. A bottle's axis belongs on this point. -->
                      <site name="grip" pos="-0.052 -0.128 0" xyaxes="0 -1 0 -1 0 0" group="3"/>
                      <geom class="shell" type="box" pos="0.0015 -0.11 0.002" size="0.0155 0.022 0.04"/>
                      <geom class="shell" type="box" pos="-0.003 -0.0625 0.001" size="0.021 0.0255 0.038"/>
                      <geom class="hull" type="box" pos="0.0015 -0.11 0.002" size="0.0155 0.022 0.04"/>
                      <geom class="hull" type="box" pos="-0.003 -0.0625 0.001" size="0.021 0.0255 0.038"/>
                      <body name="thumb_yaw" pos="-0.01696 -0.0691 -0.02045" euler="90 -90 0">
                        <joint name="thumb_yaw" axis="0 0 -1"/>
                        <inertial mass="0.001887" pos="-0.00481 0.00094 -0.00757" fullinertia="5.82e-08 7.92e-08 6.74e-08 1.45e-08 4.49e-09 -1.87e-09"/>
                        <body name="thumb_pitch" pos="-0.00881 0.010892 -0.00925" euler="90 0 163.791">
                          <joint name="thumb_pitch" axis="0 0 1"/>
                          <inertial mass="0.006607" pos="0.02193 0.01278 -0.00804" fullinertia="1.57e-06 1.74e-06 2.79e-06 -7.83e-07 8.91e-10 -1.02e-09"/>
                          <geom class="dark" fromto="0.008 0.006 -0.008 0.044 0.026 -0.008" size="0.011"/>
                          <geom class="hull" fromto="0.008 0.006 -0.008 0.044 0.026 -0.008" size="0.011"/>
                          <body name="thumb_intermediate" pos="0.04407 0.034553 -0.0008">
                            <joint name="thumb_intermediate" axis="0 0 1"/>
                            <inertial mass="0.003785" pos="0.00955 -0.00163 -0.0072" fullinertia="3.7e-07 3.24e-07 4.65e-07 -9.86e-08 -4.75e-12 1.09e-12"/>
                            <geom class="dark" fromto="0 -0.003 -0.007 0.018 0.005 -0.007" size="0.009"/>
                            <geom class="hull" fromto="0 -0.003 -0.007 0.018 0.005 -0.007" size="0.009"/>
                            <body name="thumb_distal" pos="0.020248 0.010156 -0.0012">
                              <joint name="thumb_distal" axis="0 0 1"/>
                              <inertial mass="0.003344" pos="0.00929 0.00495 -0.006" fullinertia="1.36e-07 1.41e-07 2e-07 -5.68e-08 -9.28e-11 -1.23e-10"/>
                              <geom class="dark" fromto="0.002 0.001 -0.006 0.015 0.009 -0.006" size="0.0075"/>
                              <geom class="hull" fromto="0.002 0.001 -0.006 0.015 0.009 -0.006" size="0.0075"/>
                            </body>
                          </body>
                        </body>
                      </body>
                      <body name="index" pos="0.000285 -0.13653 -0.032268" euler="-178.001 0 0">
                        <joint name="index" axis="0 0 1"/>
                        <inertial mass="0.00424" pos="0.00123 0.01194 -0.006" fullinertia="6.62e-07 2.11e-07 6.94e-07 -1.58e-08 1.85e-12 -5.08e-12"/>
                        <geom class="dark" fromto="0 0 -0.006 0.001 0.028 -0.006" size="0.008"/>
                        <geom class="hull" fromto="0 0 -0.006 0.001 0.028 -0.006" size="0.008"/>
                        <body name="index_intermediate" pos="-0.002614 0.032026 -0.001">
                          <joint name="index_intermediate" axis="0 0 1"/>
                          <inertial mass="0.004568" pos="0.00197 0.01959 -0.005" fullinertia="7.61e-07 9.61e-08 7.82e-07 8.76e-08 -3.78e-13 9.94e-13"/>
                          <geom class="dark" fromto="0.003 0 -0.005 0 0.039 -0.005" size="0.0065"/>
                          <geom class="hull" fromto="0.003 0 -0.005 0 0.039 -0.005" size="0.0065"/>
                        </body>
                      </body>
                      <body name="middle" pos="0.000285 -0.1371 -0.01295" euler="-180 0 0">
                        <joint name="middle" axis="0 0 1"/>
                        <inertial mass="0.00424" pos="0.0013 0.01193 -0.006" fullinertia="6.62e-07 2.12e-07 6.94e-07 -1.85e-08 1.8e-12 -6.68e-12"/>
                        <geom class="dark" fromto="0 0 -0.006 0.001 0.028 -0.006" size="0.008"/>
                        <geom class="hull" fromto="0 0 -0.006 0.001 0.028 -0.006" size="0.008"/>
                        <body name="middle_intermediate" pos="-0.002423 0.032041 -0.001">
                          <joint name="middle_intermediate" axis="0 0 1"/>
                          <inertial mass="0.00504" pos="0.00192 0.0208 -0.005" fullinertia="9.58e-07 1.06e-07 9.84e-07 1.14e-07 -2.48e-12 5.92e-12"/>
                          <geom class="dark" fromto="0.003 0 -0.005 0 0.043 -0.005" size="0.0065"/>
                          <geom class="hull" fromto="0.003 0 -0.005 0 0.043 -0.005" size="0.0065"/>
                        </body>
                      </body>
                      <body name="ring" pos="0.000285 -0.13691 0.006287" euler="176.998 0 0">
                        <joint name="ring" axis="0 0 1"/>
                        <inertial mass="0.00424" pos="0.0013 0.01193 -0.006" fullinertia="6.62e-07 2.12e-07 6.94e-07 -1.85e-08 1.58e-12 -6.69e-12"/>
                        <geom class="dark" fromto="0 0 -0.006 0.001 0.028 -0.006" size="0.008"/>
                        <geom class="hull" fromto="0 0 -0.006 0.001 0.028 -0.006" size="0.008"/>
                        <body name="ring_intermediate" pos="-0.002423 0.032041 -0.001">
                          <joint name="ring_intermediate" axis="0 0 1"/>
                          <inertial mass="0.004568" pos="0.00218 0.01957 -0.005" fullinertia="7.63e-07 9.43e-08 7.82e-07 8.06e-08 -6.16e-13 5.86e-13"/>
                          <geom class="dark" fromto="0.003 0 -0.005 0 0.039 -0.005" size="0.0065"/>
                          <geom class="hull" fromto="0.003 0 -0.005 0 0.039 -0.005" size="0.0065"/>
                        </body>
                      </body>
                      <body name="pinky" pos="0.000285 -0.13571 0.025488" euler="174.002 0 0">
                        <joint name="pinky" axis="0 0 1"/>
                        <inertial mass="0.00424" pos="0.0013 0.01193 -0.006" fullinertia="6.62e-07 2.12e-07 6.94e-07 -1.85e-08 1.69e-12 -6.93e-12"/>
                        <geom class="dark" fromto="0 0 -0.006 0.001 0.028 -0.006" size="0.008"/>
                        <geom class="hull" fromto="0 0 -0.006 0.001 0.028 -0.006" size="0.008"/>
                        <body name="pinky_intermediate" pos="-0.002423 0.032041 -0.001">
                          <joint name="pinky_intermediate" axis="0 0 1"/>
                          <inertial mass="0.0036" pos="0.00247 0.0162 -0.005" fullinertia="4.39e-07 7.02e-08 4.49e-07 4.14e-08 3.72e-11 5.86e-11"/>
                          <geom class="dark" fromto="0.003 0 -0.005 0 0.031 -0.005" size="0.0065"/>
                          <geom class="hull" fromto="0.003 0 -0.005 0 0.031 -0.005" size="0.0065"/>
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
    </body>
  </worldbody>
  <contact>
    <!-- These are joined through a link so short that their shapes overlap. -->
    <exclude body1="elbow" body2="wrist_pitch"/>
    <exclude body1="wrist_pitch" body2="hand"/>
    <exclude body1="hand" body2="thumb_pitch"/>
    <exclude body1="thumb_pitch" body2="thumb_distal"/>
  </contact>
</mujoco>
