"""DETR-R50 in PyTorch, from RGB to people: the source of the export, and the detector itself on CUDA."""

import threading
from collections.abc import Callable
from functools import cache, lru_cache

import torch
import transformers
from torch.nn.attention import SDPBackend, sdpa_kernel

from proxemic_guard.core.values import Array
from proxemic_guard.errors import UserError
from proxemic_guard.models import store

_TURN = threading.Lock()
"""Other work on the GPU would break the recording of a graph."""
Found = tuple[torch.Tensor, torch.Tensor]
"""Each query's confidence in a person, and its box as centre and size from 0 to 1."""


class People(torch.nn.Module):
    mean: torch.Tensor
    deviation: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self.detr = transformers.DetrForObjectDetection.from_pretrained(store.hub_folder(store.DETR))
        self.person = {name: int(i) for i, name in self.detr.config.id2label.items()}["person"]
        self.register_buffer("mean", torch.tensor([0.485, 0.456, 0.406]))
        self.register_buffer("deviation", torch.tensor([0.229, 0.224, 0.225]))
        self.eval()

    def forward(self, rgb: torch.Tensor) -> Found:
        out = self.detr(pixel_values=((rgb / 255 - self.mean) / self.deviation).permute(0, 3, 1, 2))
        return out.logits.float().softmax(-1)[0, :, self.person], out.pred_boxes[0].float()


class HalfPrecision:
    """Is called like a compiled network. Several threads may call it, and take turns."""

    def __init__(self, device: str) -> None:
        self._device = device
        with _TURN:
            self._people = People().to(device, torch.float16)
        # A camera needs up to four shapes. A folder of stills may have any number, and each graph holds memory.
        self._prepared = lru_cache(maxsize=8)(self._prepare)

    def __call__(self, picture: Array) -> list[Array]:
        with _TURN, torch.inference_mode():
            try:
                rgb, run = self._prepared(picture.shape)
                rgb.copy_(torch.from_numpy(picture))
                return [one.cpu().numpy() for one in run()]
            except torch.OutOfMemoryError:
                # The robot stops for this frame, and the next starts afresh.
                self._prepared.cache_clear()
                torch.cuda.empty_cache()
                raise

    def _prepare(self, shape: tuple[int, ...]) -> tuple[torch.Tensor, Callable[[], Found]]:
        rgb = torch.zeros(1, *shape, device=self._device, dtype=torch.float16)
        return rgb, _recorded(lambda: self._people(rgb)) if rgb.is_cuda else lambda: self._people(rgb)


@sdpa_kernel([SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])  # The same kernels with a mask as without.
def _recorded(run: Callable[[], Found]) -> Callable[[], Found]:
    """As a CUDA graph: on so small a picture, launching DETR's kernels takes longer than they do."""
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):  # cuDNN and cuBLAS set themselves up on first use, which cannot be recorded.
            run()
    torch.cuda.current_stream().wait_stream(stream)
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        found = run()

    def replay() -> Found:
        graph.replay()
        return found

    return replay


@cache
def on_cuda() -> HalfPrecision:
    if not torch.cuda.is_available():
        raise UserError("detector.device is CUDA, but PyTorch finds no CUDA GPU; set it to CPU")
    return HalfPrecision("cuda")
