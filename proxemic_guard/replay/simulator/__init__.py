"""Rendered people of known size and position, and a closed loop around the real nodes."""

HARMLESS = ("nobody", "walking_away", "passing")
DRIVES = ("head_on", "crossing", "corner", "standing", "child", "crowd", *HARMLESS)
KINDS = (*DRIVES, "stumble", "reach", "truthful_sign", "misleading_sign")
"""The last four are five-second clips with hazard labels."""
CASES = ("ordinary", "child", "legs", "back", "seated", "lying", "crowd", "dark", "wheelchair", "cart", "mixed")
"""Of stills. `mixed` has labels for every question that a VLM is asked."""
