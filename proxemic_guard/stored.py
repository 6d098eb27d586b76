"""Loads the files that settings name: scenarios, prompts and calibrations."""

import hashlib
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from proxemic_guard.core.authority import Calibration
from proxemic_guard.core.gestures import Policy, ScenarioFile
from proxemic_guard.core.prompts import PromptFile, Prompts
from proxemic_guard.core.settings import GuardSettings, explain
from proxemic_guard.errors import UserError
from proxemic_guard.files import located, shipped
from proxemic_guard.params import read_yaml

M = TypeVar("M", bound=BaseModel)


def load(kind: type[M], path: str | Path) -> M:
    try:
        return kind.model_validate(read_yaml(path))
    except ValidationError as error:
        raise UserError(f"{path}: {explain(error)}") from None


def load_policy(settings: GuardSettings) -> Policy:
    paths = filter(None, (str(shipped("config/scenarios.yaml")), settings.gesture.scenarios_file))
    return Policy(load(ScenarioFile, path) for path in paths)


def load_prompts(settings: GuardSettings) -> Prompts:
    return Prompts(load(PromptFile, settings.vlm.prompts_file or shipped("config/prompts.yaml")), settings)


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:16]


def fingerprint(settings: GuardSettings, question: str) -> dict[str, str]:
    """Everything that a question's probabilities depend on."""
    vlm = settings.vlm
    model, asked = Path(vlm.model).expanduser(), load_prompts(settings).question(question)
    weights = sorted(model.glob("*.safetensors")) if model.is_dir() else []
    adapter = located(vlm.adapter or "") / "adapter_model.safetensors"
    return {
        "model": _digest(*map(_samples, weights)) if weights else vlm.model,
        "quantization": vlm.quantization,
        "adapter": _digest(adapter.read_bytes()) if vlm.adapter else "none",
        "prompt": _digest(repr(asked).encode()),
        "pictures": f"{vlm.image_px} px, window {vlm.window_s:g} s",
    }


def _samples(path: Path) -> bytes:
    """Pieces from all over a file of weights, which is too large to read whole at every start."""
    size = path.stat().st_size
    with path.open("rb") as file:
        return b"".join((file.seek(size * i // 2048), file.read(256))[1] for i in range(2048))


def load_calibrations(settings: GuardSettings) -> list[Calibration]:
    """A calibration for anything but the configured model is refused: the robot would rely on a check that is off."""
    calibrations = []
    for path in settings.vlm.calibrations or ():
        calibration = load(Calibration, path)
        if not settings.vlm.enabled or calibration.question not in settings.vlm.questions:
            raise UserError(f"{path} needs vlm.enabled, and {calibration.question} among vlm.questions")
        for part, now in fingerprint(settings, calibration.question).items():
            if (then := calibration.tied_to.get(part)) != now:
                raise UserError(f"{path} was made for {part} {then}, not {now}; run `proxemic-guard calibrate` again")
        calibrations.append(calibration)
    if (
        settings.gesture.reader == "vlm"
        and not settings.vlm_only
        and all(c.question != "gesture" for c in calibrations)
    ):
        raise UserError("gesture.reader vlm needs a calibration of the question `gesture`, or vlm_only")
    return calibrations
