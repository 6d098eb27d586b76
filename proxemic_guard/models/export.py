"""Turns DETR-R50 into an OpenVINO network with an int8 backbone, that takes RGB and gives people."""

import logging
import sys
import warnings
from pathlib import Path

from proxemic_guard.errors import one_line_errors
from proxemic_guard.files import whole_or_nothing
from proxemic_guard.models.store import hub_folder


def export(path: Path) -> None:
    folder = hub_folder("facebook/detr-resnet-50")

    import cv2
    import nncf
    import numpy as np
    import openvino
    import skimage.data as photos
    import torch
    import transformers

    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    nncf.set_log_level(logging.ERROR)
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)
    # Tracing warns of every shape that it fixes, and none of that is the user's concern.
    warnings.simplefilter("ignore")

    class People(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.detr = transformers.DetrForObjectDetection.from_pretrained(folder)
            self.person = {name: int(i) for i, name in (self.detr.config.id2label or {}).items()}["person"]

        def forward(self, rgb: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
            scaled = (rgb / 255 - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
            out = self.detr(pixel_values=scaled.permute(0, 3, 1, 2))
            return out.logits.softmax(-1)[0, :, self.person], out.pred_boxes[0]

    with torch.no_grad():
        model = openvino.convert_model(
            People().eval(), example_input=torch.rand(1, 224, 288, 3), input=[(1, -1, -1, 3)]
        )

    # Public-domain and CC0 photographs set the activation ranges. The transformer stays in floating point.
    samples = [photos.astronaut(), photos.coffee(), photos.chelsea(), photos.rocket(), np.dstack([photos.camera()] * 3)]
    inputs = [
        cv2.resize(sample, (288, 224), interpolation=cv2.INTER_AREA)[None] * np.float32(light)
        for sample in samples
        for light in (1, 0.6)
    ]
    exact = [r".*encoder\.layers.*", ".*decoder.*", ".*class_labels.*", ".*bbox_pred.*", ".*position_emb.*"]
    model = nncf.quantize(
        model,
        nncf.Dataset(inputs),
        preset=nncf.QuantizationPreset.MIXED,
        subset_size=len(inputs),
        ignored_scope=nncf.IgnoredScope(patterns=exact, validate=False),
    )
    with whole_or_nothing(path.parent) as scratch:
        openvino.save_model(model, scratch / path.name)


if __name__ == "__main__":
    with one_line_errors():
        export(Path(sys.argv[1]))
