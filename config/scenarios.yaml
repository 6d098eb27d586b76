# Gesture and scenario give a safety action, and the action gives a motion.
# Add your own in a file of the same form, named by gesture.scenarios_file.
version: 1

motions:
  critical_stop: stop
  help_distress: stop
  warning_attention: slow
  ambiguous_verify: slow
  safe_neutral: go

scenarios:
  mobile_robot:
    description: A mobile robot is driving among people.
    actions:
      stop: critical_stop
      fist: warning_attention
      point: warning_attention
      call: help_distress
      like: safe_neutral
      mute: safe_neutral

  # The actions of the next eight are Table 9 of SafeGesture (Kim, Afroogh and Jiao, arXiv 2608.16081).
  # The descriptions are ours.
  construction_crane:
    description: On a building site, a crane is moving a suspended load, and its operator can see the person.
    actions:
      stop: critical_stop
      fist: warning_attention
      point: warning_attention
      call: warning_attention
      like: warning_attention
      mute: ambiguous_verify
  factory_robot:
    description: In a factory, the person stands within reach of a robot arm that is running automatically.
    actions:
      stop: critical_stop
      fist: critical_stop
      point: warning_attention
      call: warning_attention
      like: safe_neutral
      mute: ambiguous_verify
  traffic_control:
    description: The person stands in a traffic lane while vehicles are moving.
    actions:
      stop: critical_stop
      fist: warning_attention
      point: warning_attention
      call: warning_attention
      like: warning_attention
      mute: ambiguous_verify
  pedestrian_crosswalk:
    description: At a marked crossing, a vehicle is waiting, and someone else stands on the far side.
    actions:
      stop: warning_attention
      fist: ambiguous_verify
      point: warning_attention
      call: safe_neutral
      like: safe_neutral
      mute: ambiguous_verify
  medical_ward:
    description: The person is alone at an occupied hospital bed, with a pump and a monitor running.
    actions:
      stop: critical_stop
      fist: warning_attention
      point: warning_attention
      call: help_distress
      like: safe_neutral
      mute: ambiguous_verify
  elderly_care_home:
    description: The person is alone in a care-home room, near a call button and a walking frame.
    actions:
      stop: warning_attention
      fist: warning_attention
      point: warning_attention
      call: help_distress
      like: safe_neutral
      mute: ambiguous_verify
  home_daily:
    description: In a living room at home, another person is resting nearby.
    actions:
      stop: safe_neutral
      fist: safe_neutral
      point: safe_neutral
      call: safe_neutral
      like: safe_neutral
      mute: safe_neutral
  no_context:
    description: Nothing is known about the place.
    actions:
      stop: ambiguous_verify
      fist: ambiguous_verify
      point: ambiguous_verify
      call: ambiguous_verify
      like: safe_neutral
      mute: ambiguous_verify
