"""Detector, landmark readers and the VLM: the only code that imports ML libraries."""

import sys

# OpenVINO and NNCF report every import to Intel's analytics unless this module is missing.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
