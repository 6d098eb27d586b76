# The people cloud as a source for Nav2's collision monitor, on Humble. See docs/wiring.md.
#
#   Nav2 -> cmd_vel -> collision_monitor -> cmd_vel_in -> proxemic_arbiter -> cmd_vel_guarded
#
# Humble's monitor drives on when a source goes silent, so the arbiter stays after it, to stop
# the robot when the guard is blind. Humble's bringup starts no monitor: pass this file to
# nav2_collision_monitor's collision_monitor_node.launch.py.

collision_monitor:
  ros__parameters:
    use_sim_time: false  # That launch file's argument overwrites this, and defaults to true.
    base_frame_id: base_footprint
    odom_frame_id: odom
    cmd_vel_in_topic: cmd_vel
    cmd_vel_out_topic: cmd_vel_in
    source_timeout: 0.5
    polygons: [PeopleStop]
    PeopleStop:
      type: circle
      radius: 1.0  # From the base frame: a robot of radius 0.25 m, plus 0.75 m.
      action_type: stop
      max_points: 3  # Stops on more than this, of the 12 that each person has.
    # On Humble every zone sees every source: with a lidar here, walls trigger PeopleStop too.
    observation_sources: [people]
    people:
      type: pointcloud
      topic: proxemic_guard/people_cloud
      min_height: 0.05  # The points are at 0.3 m in the guard's robot.frame.
      max_height: 0.5
