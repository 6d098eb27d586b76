# twist_mux drives the base, and the arbiter locks it. This stops the robot but cannot slow it.
# See docs/wiring.md.
#
#   cmd_vel, cmd_vel_joy, proxemic_arbiter/{zero,lock} -> twist_mux -> cmd_vel_guarded -> base
#
# Pass this file to both twist_mux and guard.launch.py. Remap the mux's cmd_vel_out to
# cmd_vel_guarded: the arbiter's output, unused here, has the same default name.

/**/proxemic_arbiter:
  ros__parameters:
    stamped: false  # Must equal use_stamped, or the zeros never reach the mux.

twist_mux:
  ros__parameters:
    use_stamped: false  # twist_mux 4.3 ignores this and takes Twist only.
    topics:
      navigation:
        topic: cmd_vel
        timeout: 0.5
        priority: 10
      joystick:
        topic: cmd_vel_joy
        timeout: 0.5
        priority: 100
      # A lock only silences the mux. This input brakes the base, and passes the lock because
      # its priority is equal. Keep every other input below 255.
      proxemic_zero:
        topic: proxemic_arbiter/zero
        timeout: 0.3
        priority: 255
    locks:
      proxemic_lock:
        topic: proxemic_arbiter/lock
        timeout: 0.3  # Six missed heartbeats engage the lock. With 0.0, silence never would.
        priority: 255
