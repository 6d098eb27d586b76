# Nav2 on Kilted and later. See docs/wiring.md.
#
#   Nav2 -> cmd_vel -> proxemic_arbiter -> cmd_vel_guarded -> base
#
# Pass this file to guard.launch.py as params_file, with cmd_vel_in:=cmd_vel and
# cmd_vel_out:=cmd_vel_guarded. Merge the sections after the first into your Nav2 parameters.

/**/proxemic_arbiter:
  ros__parameters:
    stamped: true  # Nav2's enable_stamped_cmd_vel defaults to true from Kilted on.

controller_server:
  ros__parameters:
    progress_checker:
      # Nav2 takes a hold for being stuck. Keep this above the arbiter's needs_help_s, so that
      # an operator is called before recoveries start.
      movement_time_allowance: 120.0
