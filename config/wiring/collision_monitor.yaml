# The people cloud as a source for Nav2's collision monitor, on Jazzy and later.
# See docs/wiring.md.
#
#   cmd_vel_smoothed, proxemic_guard/people_cloud -> collision_monitor -> cmd_vel
#
# Merge this into your Nav2 parameters. A list replaces the earlier one, so the two below repeat
# the names that nav2_bringup defines (FootprintApproach, scan): put yours in their place.

collision_monitor:
  ros__parameters:
    cmd_vel_in_topic: cmd_vel_smoothed
    cmd_vel_out_topic: cmd_vel
    polygons: [FootprintApproach, PeopleStop]
    PeopleStop:
      type: circle
      radius: 1.0  # From the base frame: a robot of radius 0.25 m, plus 0.75 m.
      action_type: stop
      min_points: 4  # Of the 12 that each person has.
      sources_names: [people]  # Otherwise any wall within the radius stops the robot.
    observation_sources: [scan, people]
    people:
      type: pointcloud
      topic: proxemic_guard/people_cloud
      min_height: 0.05  # The points are at 0.3 m in the guard's robot.frame.
      max_height: 0.5
      # A blind guard sends nothing, and this timeout then stops the robot; 0.0 disables that.
      # It counts from the image's stamp, so it must exceed the guard's latency plus one period.
      source_timeout: 0.5
