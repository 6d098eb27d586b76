import cv2
import pytest
import torch
from support import save
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode

from proxemic_guard.bench.rig import scene
from proxemic_guard.core.settings import DetectorSettings
from proxemic_guard.models import detr, store
from proxemic_guard.models.runtime import network

NO_GPU = not torch.cuda.is_available()


def small(name, size=(192, 160)):
    return cv2.resize(scene(name), size, interpolation=cv2.INTER_AREA)


def surest(scores, boxes):
    return [scores.max(), *boxes[scores.argmax()]]


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda", marks=pytest.mark.skipif(NO_GPU, reason="no GPU"))])
def half(request, models):
    return detr.HalfPrecision(request.param)


def test_half_precision_finds_what_the_export_does(half):
    exported = network(store.DETECTOR, DetectorSettings().openvino_device, (0, 1), 1)
    # The first shape comes back after another, with another picture.
    for picture in (small("people-1"), small("inside", (128, 96)), small("outside")):
        assert surest(*half(picture)) == pytest.approx(surest(*exported(picture)), abs=0.04)


def test_the_frame_after_running_out_of_memory_is_searched(half):
    def exhausted(*_):
        raise torch.OutOfMemoryError

    picture = small("inside", (96, 96))
    with half._people.register_forward_pre_hook(exhausted), pytest.raises(torch.OutOfMemoryError):
        half(picture)
    assert half(picture)[0].max() > 0.5


def test_the_network_neither_waits_for_the_gpu_nor_copies_to_it(models):
    """Either would break a CUDA graph. Fake tensors take transformers down the path that a recording takes."""
    places = set()

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            assert "_local_scalar_dense" not in str(operation)
            assert "lift_fresh" not in str(operation)
            places.update(one.device.type for one in args if isinstance(one, torch.Tensor))
            return operation(*args, **kwargs or {})

    people = detr.People().to("meta", torch.float16)
    with FakeTensorMode(allow_non_fake_inputs=True), torch.no_grad():
        rgb = torch.zeros(1, 224, 288, 3, device="meta", dtype=torch.float16)
        with Watch():
            scores, boxes = people(rgb)
    assert (places, scores.shape, boxes.shape) == ({"meta"}, (100,), (100, 4))


@pytest.mark.parametrize(
    "device", ["abacus", pytest.param("cuda", marks=pytest.mark.skipif(not NO_GPU, reason="there is a GPU"))]
)
def test_a_missing_device_is_refused_by_name(cli, tmp_path, device):
    status, _, error = cli("assess", save(tmp_path / "a.jpg", "people-1"), "--no-vlm", f"detector.device:={device}")
    assert (status, "detector.device" in error, error.count("\n")) == (2, True, 1)
