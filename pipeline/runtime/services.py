"""The two processes that serve all cameras: the aggregator and the web server."""

import itertools
import socket
from functools import partial

from pipeline.runtime.plan import PlanFile, RunContext
from pipeline.runtime.processes import ChildProcess, ServiceProcess
from pipeline.web.listener import WebContext
lazy from pipeline.aggregator.process import Aggregator
lazy from pipeline.web.server import run_server


def start_aggregator(context: RunContext, plan_file: PlanFile, instance_name: str, has_web: bool) -> ServiceProcess:
    generations = itertools.count(1)

    def run_aggregator(generation: int) -> None:
        Aggregator(context, plan_file, instance_name).run(generation, has_web)

    def create_process() -> ChildProcess:
        generation = next(generations)
        context.control.aggregator_restart_count = generation - 1
        run = partial(run_aggregator, generation)
        return ChildProcess("liac aggregator", run, context.notices, lambda: context.control.aggregator_heartbeat)

    return ServiceProcess("aggregator", create_process)


def start_web_server(context: RunContext, listener: socket.socket, web_context: WebContext) -> ServiceProcess:
    def run_web_server() -> None:
        run_server(listener, web_context)

    return ServiceProcess("web", partial(ChildProcess, "liac web", run_web_server, context.notices))
