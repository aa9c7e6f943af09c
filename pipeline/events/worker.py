"""A thread with a bounded job queue, which keeps slow work out of the frame loop."""

import logging
import queue
import threading
from collections.abc import Callable

logger = logging.getLogger(__name__)


class Worker:
    """Runs jobs in order. Of a series of failed or dropped jobs, only the first is logged."""

    def __init__(self, name: str, max_job_count: int) -> None:
        self._name = name
        self._jobs: queue.Queue[Callable[[], None]] = queue.Queue(max_job_count)
        self._is_failing = False
        self._thread = threading.Thread(target=self._run_jobs, name=name, daemon=True)
        self._thread.start()

    def submit_job(self, job: Callable[[], None], *, block: bool = False) -> bool:
        """Queue `job` and return True. If the queue is full, wait if `block` is set, or else drop it."""
        try:
            self._jobs.put(job, block)
        except queue.Full:
            self._report_failure(f"the queue of {self._jobs.maxsize} jobs is full; new jobs are dropped")
            return False
        return True

    def close(self, timeout_s: float) -> None:
        """Finish the queued jobs, abandoning those that remain after `timeout_s`."""
        self._jobs.shutdown()
        self._thread.join(timeout_s)
        self._jobs.shutdown(immediate=True)

    def _report_failure(self, problem: object) -> None:
        if not self._is_failing:
            logger.warning("%s: %s", self._name, problem)
        self._is_failing = True

    def _run_jobs(self) -> None:
        while True:
            try:
                self._jobs.get()()
                self._is_failing = False
            except queue.ShutDown:
                return
            except Exception as error:  # The thread must outlive any job: a blocked producer depends on it.
                self._report_failure(error)
