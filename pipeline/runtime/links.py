"""Connects a process of a chain to its successor."""

from pipeline.runtime.plan import ChainPlan
from pipeline.transport.sockets import AggregatorSender, BatchSender

POLL_INTERVAL_S = 0.4  # The longest that an idle process goes without a heartbeat and a look at its control block.


def create_sender(plan: ChainPlan, process_name: str) -> BatchSender | AggregatorSender:
    if next_name := plan.get_next_process_name(process_name):
        return BatchSender(plan.get_socket_path(next_name))
    return AggregatorSender(plan.context.runtime_directory, plan.context.control, plan.control)
