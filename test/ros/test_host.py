import time

from rclpy.executors import SingleThreadedExecutor

from proxemic_guard.ros import lifetime
from proxemic_guard.ros.host import Live


def test_a_job_is_collected_though_its_wake_up_is_lost():
    node = lifetime.join("host", [], None, domain_id=29)
    host, executor, results = Live(node), SingleThreadedExecutor(context=node.context), []
    worker = host.worker("follow")
    (wake,) = node.guards
    trigger, lost = wake.trigger, iter([True, False, True, True])
    wake.trigger = lambda: next(lost, False) or trigger()
    executor.add_node(node)
    for number in range(3):
        worker.submit(lambda number=number: number, lambda job, _: results.append(job.result()), host.now())
        deadline = time.monotonic() + 10
        while worker.busy and time.monotonic() < deadline:
            executor.spin_once(0.1)
    assert results == [0, 1, 2]
