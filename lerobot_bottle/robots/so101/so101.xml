<!-- The SO-101 in boxes. Link frames, masses and inertias are TheRobotStudio's figures (SO-ARM100, Apache-2.0);
     the shapes were measured from its meshes. Joint limits and servos are added from the robot's description. -->
<mujoco model="so101">
  <default>
    <joint type="hinge" axis="0 0 1" armature="0.028"/>
    <geom type="box" density="0"/>
    <!-- Drawn only. -->
    <default class="print"><geom group="2" contype="0" conaffinity="0" material="robot"/></default>
    <default class="servo"><geom group="2" contype="0" conaffinity="0" rgba="0.1 0.1 0.11 1"/></default>
    <!-- Collides only. -->
    <default class="hull"><geom group="3"/></default>
  </default>
  <asset>
    <material name="robot" rgba="0.95 0.75 0.12 1"/>
  </asset>
  <worldbody>
    <body name="base" pos="0 0 0.0024">
      <inertial mass="0.147" pos="0.013718 -0.000052 0.033484" fullinertia="1.1469e-4 1.3612e-4 1.3036e-4 -4.598e-7 4.9715e-6 9.75e-8"/>
      <geom class="print" pos="0.021 0 0.006" size="0.0435 0.046 0.0084"/>
      <geom class="print" pos="-0.003 0 0.042" size="0.026 0.025 0.0276"/>
      <geom class="servo" pos="0.036 0 0.044" size="0.013 0.0124 0.018"/>
      <geom class="hull" pos="0.021 0 0.006" size="0.0435 0.05 0.0084"/>
      <geom class="hull" pos="0.009 0 0.042" size="0.04 0.025 0.0276"/>
      <body name="shoulder" pos="0.0388353 0 0.0624" xyaxes="-1 0 0 0 1 0">
        <joint name="shoulder_pan"/>
        <inertial mass="0.100006" pos="-0.03076 -0.000017 -0.025271" fullinertia="8.3759e-5 8.104e-5 2.3978e-5 7.56e-8 -1.1634e-6 1.547e-7"/>
        <geom class="print" pos="-0.036 0 0.004" size="0.012 0.023 0.042"/>
        <geom class="print" pos="-0.006 0 -0.007" size="0.018 0.014 0.005"/>
        <geom class="servo" pos="-0.0304 0 -0.051" size="0.0124 0.0198 0.0134"/>
        <geom class="hull" pos="-0.033 0 -0.009" size="0.015 0.023 0.055"/>
        <body name="upper_arm" pos="-0.0303992 -0.0182778 -0.0542" xyaxes="0 0 1 1 0 0" >
          <joint name="shoulder_lift"/>
          <inertial mass="0.103" pos="-0.089847 -0.008382 0.018409" fullinertia="4.08e-5 1.4732e-4 1.4249e-4 -1.9782e-5 -4.03e-8 9e-9"/>
          <geom class="print" pos="-0.058 0 -0.007" size="0.07 0.012 0.0055"/>
          <geom class="print" pos="-0.058 0 0.044" size="0.07 0.012 0.0055"/>
          <geom class="print" pos="-0.063 0 0.0185" size="0.013 0.0118 0.02"/>
          <geom class="servo" pos="-0.1126 -0.0155 0.0183" size="0.0124 0.0227 0.0198"/>
          <geom class="hull" pos="-0.074 0 0.0185" size="0.056 0.012 0.031"/>
          <body name="lower_arm" pos="-0.11257 -0.028 0" xyaxes="0 1 0 -1 0 0">
            <joint name="elbow_flex"/>
            <inertial mass="0.104" pos="-0.09807 0.003244 0.018283" fullinertia="2.8744e-5 1.5984e-4 1.4529e-4 7.4115e-6 1.2641e-6 -4.9e-8"/>
            <geom class="print" pos="-0.044 0 -0.007" size="0.056 0.0118 0.005"/>
            <geom class="print" pos="-0.044 0 0.044" size="0.056 0.0118 0.005"/>
            <geom class="print" pos="-0.1047 0.0035 0.019" size="0.014 0.0185 0.027"/>
            <geom class="servo" pos="-0.132 0.0052 0.0183" size="0.0133 0.0124 0.0198"/>
            <geom class="hull" pos="-0.066 0.002 0.0185" size="0.078 0.014 0.03"/>
            <body name="wrist" pos="-0.1349 0.0052 0" xyaxes="0 -1 0 1 0 0">
              <joint name="wrist_flex"/>
              <inertial mass="0.079" pos="-0.000103 -0.038614 0.028116" fullinertia="3.6826e-5 2.5391e-5 2.1e-5 1.79e-8 -5.28e-8 3.6412e-6"/>
              <geom class="print" pos="0 -0.01 -0.005" size="0.012 0.022 0.004"/>
              <geom class="print" pos="0 -0.01 0.042" size="0.012 0.022 0.004"/>
              <geom class="print" pos="0 -0.031 0.022" size="0.0157 0.011 0.031"/>
              <geom class="servo" pos="0 -0.051 0.0306" size="0.0124 0.0096 0.0227"/>
              <geom class="hull" pos="0 -0.04 0.022" size="0.016 0.02 0.031"/>
              <!-- The maker builds 2.8 degrees into the zero of wrist_roll. -->
              <body name="gripper" pos="0 -0.0611 0.0181" quat="0.0172091 -0.0172091 0.706897 0.706897">
                <joint name="wrist_roll"/>
                <inertial mass="0.087" pos="0.000214 0.000245 -0.025187" fullinertia="2.7509e-5 4.3366e-5 3.4506e-5 -3.352e-7 -5.7352e-6 -5.18e-8"/>
                <!-- x points out of the jaws, y to the camera, z to the moving jaw. -->
                <site name="tool" pos="-0.0079 -0.000218 -0.098127" xyaxes="0 0 -1 0 1 0" group="3"/>
                <geom class="print" pos="-0.0025 0 -0.006" size="0.0325 0.024 0.005"/>
                <geom class="print" pos="-0.025 0 -0.026" size="0.0102 0.02 0.015"/>
                <geom class="servo" pos="0.0077 0 -0.0234" size="0.0227 0.0195 0.0124"/>
                <geom class="print" pos="-0.0224 0 -0.0525" size="0.0091 0.0104 0.0135"/>
                <geom class="print" pos="-0.0174 0 -0.076" size="0.0058 0.0078 0.01"/>
                <geom class="print" pos="-0.012 0 -0.0952" size="0.0038 0.0055 0.0092"/>
                <geom class="print" name="camera_mount" pos="-0.001 0.053 -0.034" size="0.018 0.03 0.004" euler="-32 0 0"/>
                <geom class="hull" pos="-0.0024 0 -0.02" size="0.0328 0.024 0.018"/>
                <geom class="hull" pos="-0.001 0.053 -0.034" size="0.02 0.03 0.004" euler="-32 0 0"/>
                <!-- The jaws' inner faces are stepped, as the maker's are. -->
                <body name="fixed_jaw">
                  <geom class="hull" pos="-0.0224 0 -0.052" size="0.0091 0.0104 0.014"/>
                  <geom class="hull" pos="-0.0174 0 -0.08" size="0.0058 0.0078 0.014"/>
                  <geom class="hull" name="fixed_tip" pos="-0.0114 0 -0.0994" size="0.0035 0.005 0.005"/>
                </body>
                <body name="moving_jaw" pos="0.0202 0.0188 -0.0234" xyaxes="1 0 0 0 0 1">
                  <joint name="gripper"/>
                  <inertial mass="0.012" pos="-0.001575 -0.030024 0.019276" fullinertia="6.6143e-6 1.8903e-6 5.2874e-6 -3.198e-7 -5.9e-9 -1.099e-7"/>
                  <geom class="print" pos="0 -0.006 0.0189" size="0.01 0.016 0.0235"/>
                  <geom class="print" pos="-0.0012 -0.042 0.0189" size="0.0071 0.02 0.0085"/>
                  <geom class="print" pos="-0.0065 -0.0715 0.0189" size="0.004 0.0105 0.0055" euler="0 0 -12"/>
                  <geom class="hull" pos="-0.0012 -0.038 0.0189" size="0.0071 0.024 0.0085"/>
                  <geom class="hull" pos="-0.0053 -0.0676 0.0189" size="0.005 0.0056 0.0065"/>
                  <geom class="hull" name="moving_tip" pos="-0.0088 -0.0776 0.0189" size="0.0035 0.0044 0.0045"/>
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
    <exclude body1="base" body2="shoulder"/>
  </contact>
</mujoco>
