"""The twelve faults that hang other libraries or make them return wrong numbers.

tests/runtime/control/faulty_rank.cpp commits them on rank 2, and any test bed can run them.
"""
import re
import signal
from dataclasses import dataclass

CULPRIT = 2
PROCESS = r"rank 2 \(\S+, pid \d+\) "
CALLED = r"rank 2 \(\S+\) called "
OTHERS = r"; ranks 0-1(,3)? "
# On a busy machine the others may not have reached the seventh call yet.
PLACE = r",? (during all_reduce #[67]|after all_reduce #6)$"
WAITERS = r"; ranks 0-1(,3)? have waited \d+ s in all_reduce #7 for rank 2$"


@dataclass
class Fault:
    name: str
    status: int
    verdict: str  # a pattern for its first line
    seconds: float  # from the fault to the end of the job, at most
    detail: str = ""  # the rest of that line, which needs prompt answers from the other ranks
    stalls: bool = False  # it ends the job only with --stall-timeout

    def arguments(self, program, stall_seconds=1):
        timeout = ["--stall-timeout", str(stall_seconds)] if self.stalls else []
        return [*timeout, program, self.name, str(CULPRIT)]

    def check(self, done, emulated=False):
        pattern = self.verdict if emulated else self.verdict + self.detail
        assert re.match(pattern, verdict_of(done).splitlines()[0]), done.stderr
        assert done.returncode == self.status, done.stderr
        assert ": result" not in done.stdout, "a reduction returned a result"


def verdict_of(done):
    """The job's one verdict, with its indented lines."""
    verdicts = re.findall(r"^ringrun: error: (.*(?:\n  .*)*)", done.stderr, re.MULTILINE)
    assert len(verdicts) == 1, done.stdout + done.stderr
    return verdicts[0]


FAULTS = [
    Fault("kill", 128 + signal.SIGKILL, PROCESS + "was killed by SIGKILL", 1, PLACE),
    Fault("crash", 128 + signal.SIGSEGV, PROCESS + "was killed by SIGSEGV", 1, PLACE),
    Fault("exit", 1, PROCESS + "exited with status 0 without finalizing", 1, PLACE),
    Fault("stop", 1, PROCESS + "is stopped by SIGSTOP", 3, stalls=True),
    Fault("late", 1, PROCESS + "is late, and last called all_reduce #6", 3, WAITERS, stalls=True),
    Fault("count", 1, CALLED + "all_reduce #7 with count 1025" + OTHERS + "used 1024$", 3),
    Fault("zero", 1, CALLED + "all_reduce #7 with count 0" + OTHERS + "used 1024$", 3),
    Fault("type", 1, CALLED + "all_reduce #7 with type i64" + OTHERS + "used f64$", 3),
    Fault("op", 1, CALLED + "all_reduce #7 with op max" + OTHERS + "used sum$", 3),
    Fault("root", 1, CALLED + "reduce #7 with root 1" + OTHERS + "used 0$", 3),
    Fault("roots", 1, CALLED + "broadcast #7 with root 2" + OTHERS + "used 0$", 3),
    Fault("collective", 1, CALLED + "broadcast #7" + OTHERS + "called all_reduce$", 3),
]
BY_NAME = {fault.name: fault for fault in FAULTS}
