# Lets the VLM stop the robot for someone lying on the floor. Pass it as params_file, or merge it into yours.
#
# It is off by default: the adapter was trained, and the calibration measured, on simulated pictures alone.
# Before you rely on it, run `proxemic-guard calibrate` on labelled pictures from your own camera.
/**/proxemic_guard:
  ros__parameters:
    config_version: 1
    vlm:
      adapter: package://proxemic_guard/config/fallen/adapter
      calibrations:
        - package://proxemic_guard/config/fallen/lying.yaml
        # Also for someone stumbling:
        # - package://proxemic_guard/config/fallen/hazard.yaml
