import pytest

from proxemic_guard.bench.rig import CAMERA, scene
from proxemic_guard.core.camera import Camera, Frame
from proxemic_guard.core.settings import GuardSettings, build
from proxemic_guard.models.perception import Perception

SETTINGS = build(GuardSettings, CAMERA)


def frame(name):
    return Frame(scene(name), Camera.choose(SETTINGS.camera, 640, 480), 1.0)


@pytest.fixture(scope="module")
def perception(models):
    return Perception(SETTINGS)


def test_a_glance_finds_someone_near_and_is_not_believed_far_away(perception):
    (near,) = perception.search(frame("inside"), [], [], [], "glance")
    assert near.score >= SETTINGS.detector.threshold
    assert near.range.near < SETTINGS.motion.stop_m
    assert perception.search(frame("people-0"), [], [], [], "glance") == []
    glance, full = (perception.search(frame("people-5"), [], [], [], kind) for kind in ("glance", "full"))
    assert len(glance) < 5 <= len(full)


def test_the_first_two_are_followed_and_each_keeps_their_number(perception):
    crowd = frame("people-5")
    known = dict(enumerate((one for one in perception.search(crowd, [], [], [], "still") if one.landmarks), 7))
    followed = perception.follow(crowd, known)
    assert (len(known) > 2, list(followed)) == (True, [7, 8])
    for number, one in followed.items():
        assert one.range.metres == pytest.approx(known[number].range.metres, rel=0.1)
        assert one.box.iou(known[number].box) > 0.6
    assert list(perception.follow(crowd, {1: known[7], 2: known[7]})) == [1]
