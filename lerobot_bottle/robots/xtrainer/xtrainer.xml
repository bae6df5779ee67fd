<!-- The X-Trainer's two arms. Joint limits, motors and the fingers' coupling are added from the robot's description. -->
<mujoco model="xtrainer">
  <option integrator="implicitfast"/>
  <asset>
    <model name="nova2" file="nova2.xml"/>
  </asset>
  <worldbody>
    <body name="base">
      <frame euler="0 0 90"><attach model="nova2" body="base" prefix="left_"/></frame>
      <frame pos="1.06 0 0" euler="0 0 -90"><attach model="nova2" body="base" prefix="right_"/></frame>
    </body>
  </worldbody>
</mujoco>
