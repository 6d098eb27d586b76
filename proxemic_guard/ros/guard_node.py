"""The guard node: pictures in, verdicts out."""

import math
import uuid
from collections import Counter
from collections.abc import Mapping
from typing import Any

from nav_msgs.msg import Odometry
from rcl_interfaces.msg import SetParametersResult
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo
from std_srvs.srv import Trigger

from proxemic_guard import stored
from proxemic_guard.core.clock import ClockWatch
from proxemic_guard.core.guard import Guard
from proxemic_guard.core.pipeline import WORKERS, Pipeline, Shot
from proxemic_guard.core.settings import GuardSettings
from proxemic_guard.core.values import Fault
from proxemic_guard.core.verdict import Verdict, VlmAnswer
from proxemic_guard.errors import UserError, describe
from proxemic_guard.models.perception import Perception
from proxemic_guard.models.vlm_process import VlmProcess
from proxemic_guard.params import GUARD
from proxemic_guard.ros import messages
from proxemic_guard.ros.eye import Eye
from proxemic_guard.ros.host import Host
from proxemic_guard.ros.link import PictureLink
from proxemic_guard.ros.node import TICK_S, HostedNode
from proxemic_guard.ros.outputs import Outputs
from proxemic_guard.ros.pictures import Picture


class GuardNode(HostedNode[GuardSettings]):
    def __init__(self, values: Mapping[str, Any], host: Host | None = None, **options: Any) -> None:
        super().__init__(GUARD, GuardSettings, values, host, **options)
        settings = self.settings
        self._policy = stored.load_policy(settings)
        self._scenario = self._policy.scenario(settings.scenario)
        self._calibrations = stored.load_calibrations(settings)
        self._perception = None if settings.vlm_only else Perception(settings)
        self.vlm = VlmProcess(settings.vlm, stored.load_prompts(settings)) if settings.vlm.enabled else None
        self._workers = {name: self.host.worker(name) for name in WORKERS}
        self._outputs = Outputs(self.outlet)
        self.image_topic = self.resolve_topic_name("image")
        self.vlm_error: Exception | None = None
        self._counted: tuple[float, Counter[str]] = self.host.now().steady, Counter()
        self.add_on_set_parameters_callback(self._on_parameters)
        self.begin(settings)

    def begin(self, settings: GuardSettings, run: str = "", still: bool = False) -> None:
        """Start on a new camera or recording. The models stay as they are."""
        self.settings, self.eye = settings, Eye(settings.camera)
        self._scenario = self._policy.scenario(settings.scenario)
        self._jumps, self._stamp_age = ClockWatch(), 0.0
        self._forget(run, still)

    def _forget(self, run: str = "", still: bool = False) -> None:
        guard = Guard(self.settings, self._scenario, self._calibrations, run or uuid.uuid4().hex[:8])
        self.pipeline = Pipeline(guard, self._perception, self.vlm, self._workers, self._publish, self._answered, still)
        self.verdict: Verdict = guard.decide(self.host.now())
        self._published = -math.inf

    def connect(self) -> None:
        super().connect()
        if self.vlm:
            self.vlm.spare_time = not self.settings.vlm_only
        if self._perception:  # Beside the first sweep, for which the first search waits.
            self._workers["search"].submit(self._perception.warm_up, lambda *_: self.tick(), self.host.now())
        links = [
            PictureLink(self, topic, self.settings.camera, callback)
            for topic, callback in (("image", self.on_image), ("depth", self.on_depth))
        ]
        self.create_subscription(CameraInfo, "camera_info", self.on_camera_info, qos_profile_sensor_data)
        self.create_subscription(Odometry, "odom", self.on_odom, qos_profile_sensor_data)
        self.create_service(Trigger, "~/clear_hold", self._on_clear_hold)
        self.create_service(Trigger, "~/dismiss", self._on_dismiss)
        self.every(TICK_S, self.tick)
        self.every(1.0, self._diagnose)
        for link in links:
            link.refresh()
            self.every(0.25, link.refresh)
        powers = ", ".join(f"{one.question} ({one.motion})" for one in self._calibrations) or "none"
        self.get_logger().info(f"watching {self.image_topic}; VLM questions with authority: {powers}")
        if self.settings.vlm_only:
            self.get_logger().warning("vlm_only: the VLM alone drives the arbiter. Do not use this near people.")

    def close(self) -> None:
        if self.vlm:
            self.vlm.close()

    def on_image(self, message: Picture) -> None:
        self._notice_jump()
        now, stamp = self.host.now(), messages.stamp_of(message)
        self._stamp_age = now.ros - stamp
        self.pipeline.offer(stamp, self.eye.loader(message), message.header, now)

    def on_depth(self, message: Picture) -> None:
        self.eye.keep_depth(message)

    def on_camera_info(self, message: CameraInfo) -> None:
        self.eye.calibrate(message, self.image_topic)

    def on_odom(self, message: Odometry) -> None:
        twist = message.twist.twist
        self.pipeline.guard.moved(twist.linear.x, twist.linear.y, twist.angular.z, self.host.now())

    def tick(self) -> None:
        """The heartbeat, which also notices that the camera has gone quiet."""
        self._notice_jump()
        now = self.host.now()
        self.pipeline.pump(now)
        if now.steady - self._published >= 0.9 * TICK_S:
            self._publish()

    def _notice_jump(self) -> None:
        now = self.host.now()
        if self._jumps.jumped(now):
            self._send(self.pipeline.guard.blind(Fault("clock_jump", "ROS time jumped"), now))
            self._forget()

    def _publish(self) -> None:
        self._send(self.pipeline.guard.decide(self.host.now()))

    def _send(self, verdict: Verdict) -> None:
        newest = self.pipeline.newest
        header = newest[0].header if newest else messages.header(verdict.issued)
        self._outputs.verdict(verdict, header, self.pipeline.shown, self.settings)
        before, self.verdict, self._published = self.verdict, verdict, self.host.now().steady
        if verdict.blind and verdict.reason not in (before.reason, "starting"):
            self.get_logger().error(f"blind, {verdict.reason}: {verdict.detail}")
        if verdict.calibration and (before.blind or verdict.calibration != before.calibration):
            self.get_logger().info(f"seeing; calibration: {verdict.calibration}")

    def _answered(self, answer: VlmAnswer | Exception, shot: Shot) -> None:
        self.vlm_error = answer if isinstance(answer, Exception) else None
        if isinstance(answer, Exception):
            self.get_logger().error(f"the VLM is out, and will be restarted: {describe(answer)}")
        else:
            self._outputs.answer(answer, shot.header)

    def _diagnose(self) -> None:
        now, verdict, counts = self.host.now(), self.verdict, self.pipeline.counts
        (then, before), self._counted = self._counted, (now.steady, counts.copy())
        answer = self.pipeline.guard.authority.current(now.ros)
        values = {
            **{
                f"{name}_hz": round((counts - before)[name] / (now.steady - then), 1)
                for name in ("received", "processed", "searches")
            },
            **{name: counts[name] for name in ("received", "vlm_answers", "vlm_unparsed", "vlm_failures")},
            **verdict.model_dump(include={"latency_s", "calibration", "detail"}),
            "image": self.image_topic,
            "stamp_age_s": round(self._stamp_age, 3),
            "camera_height_m": self.settings.camera.height_m,
            "depth": self.eye.depth_state,
            "range_source": verdict.people[0].range_source if verdict.people else "",
            "vlm_answer_age_s": answer and round(now.ros - answer.stamp, 1),
            "vlm_error": describe(self.vlm_error) if self.vlm_error else "",
        }
        level = messages.ERROR if verdict.blind else messages.WARN if self.vlm_error else messages.OK
        self.diagnose(level, verdict.reason, values)

    def _on_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        try:
            for parameter in parameters:
                if parameter.name == "scenario":
                    self._scenario = self.pipeline.guard.scenario = self._policy.scenario(str(parameter.value))
                    self.get_logger().info(f"scenario: {parameter.value}")
        except UserError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    def _on_clear_hold(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        response.success, response.message = True, f"holds cleared by an operator: {self.pipeline.guard.clear_hold()}"
        self.get_logger().warning(response.message)
        return response

    def _on_dismiss(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        number = self.pipeline.guard.dismiss()
        response.success = number is not None
        response.message = (
            f"track {number} is ignored until it moves" if number else "the nearest track is not motionless"
        )
        self.get_logger().warning(f"dismiss: {response.message}")
        return response
