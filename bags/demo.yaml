# How the camera of bags/demo is mounted.
/**/proxemic_guard:
  ros__parameters:
    config_version: 1
    camera:
      height_m: 1.2
      pitch_deg: 5.0
