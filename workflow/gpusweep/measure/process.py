"""Run one program to its end, and stop it if it hangs or leaves processes behind."""

import os
import signal
import subprocess
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from gpusweep.measure import guardian

_PROFILERS = ("nsys", "nsys-launcher", "nsys-tee", "ncu")
LINGER_S = 1.0  # Helpers that end when their parent does get this long.
PROFILER_STOP_S = 120  # An interrupted profiler gets this long to write its report.


@dataclass
class Outcome:
    status: int = 0
    ns: int = 0
    hung_after_s: float | None = None
    left_behind: list[dict[str, str]] = field(default_factory=list)  # Their environments.

    @property
    def failure(self) -> str | None:
        if self.hung_after_s is not None:
            return f"hung, and was stopped after {self.hung_after_s:g} s (timeout_s)"
        if self.status == -signal.SIGKILL:
            return "was killed (SIGKILL), as Linux does to a program that runs out of memory"
        if self.status < 0:
            return f"crashed ({signal.strsignal(-self.status)})"
        if self.status:
            return f"crashed (exit status {self.status})"
        if self.left_behind:
            return f"left processes running ({len(self.left_behind)}), which were stopped"
        return None


def _waiting_threads(pids: Sequence[int]) -> str:
    """Where in the kernel each thread waits. nsys records a call only once it has returned."""
    places = defaultdict(list)
    for task in (task for pid in pids for task in Path(f"/proc/{pid}/task").glob("*")):
        with suppress(OSError):
            name, place = ((task / part).read_text().strip() for part in ("comm", "wchan"))
            if (task / "exe").readlink().name not in _PROFILERS and not name.startswith("[NSys"):
                places[name, place.strip("0") or "running"].append(task.name)
    lines = [f"  {name} ({', '.join(ids)}): {place}\n" for (name, place), ids in places.items()]
    return "Stopped as hung. Its threads were in:\n" + "".join(lines)


def start(
    argv: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    log: IO[bytes],
    stdout: IO[bytes] | None = None,
    stdin: int = subprocess.DEVNULL,
) -> "subprocess.Popen[bytes]":
    streams: dict[str, Any] = {"stdin": stdin, "stdout": stdout or log, "stderr": log}
    return subprocess.Popen(argv, cwd=cwd, env=env, start_new_session=True, **streams)


def run(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    log: IO[bytes],
    timeout_s: float,
    stdout: IO[bytes] | None = None,
    progress: Callable[[], object] = lambda: None,
    on_hang: Callable[[], None] = lambda: None,
    profiler: bool = False,
    release: Callable[[IO[bytes]], "subprocess.Popen[bytes]"] | None = None,
) -> Outcome:
    """The timeout starts anew whenever `progress` returns something new.

    `release` is given the log, and lets a process go on that was started for `argv` earlier.
    """
    mark, outcome, ended = env[guardian.MARK], Outcome(), threading.Event()
    process: subprocess.Popen[bytes]

    def watch() -> None:
        seen, since = progress(), time.monotonic()
        while not ended.wait(min(timeout_s / 4, 1)):
            if (now := progress()) != seen:
                seen, since = now, time.monotonic()
            elif time.monotonic() - since > timeout_s:
                outcome.hung_after_s = timeout_s
                log.write(_waiting_threads(guardian.marked(mark)).encode())
                on_hang()
                if profiler:
                    process.send_signal(signal.SIGINT)
                    ended.wait(PROFILER_STOP_S)
                process.kill()
                return

    watchdog = threading.Thread(target=watch, daemon=True)
    watchdog.start()
    began = time.perf_counter_ns()
    try:
        process = release(log) if release else start(argv, cwd, env, log, stdout)
    except OSError as error:
        ended.set()
        log.write(f"{argv[0]}: {error.strerror}\n".encode())
        return Outcome(status=127)
    try:
        outcome.status = process.wait()
        outcome.ns = time.perf_counter_ns() - began
        ended.set()
        watchdog.join()
        if not (profiler or outcome.failure):
            deadline = time.monotonic() + LINGER_S
            while (left := guardian.marked(mark)) and time.monotonic() < deadline:
                time.sleep(0.02)
            outcome.left_behind = [guardian.environment(pid) for pid in left]
    finally:
        ended.set()
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
        guardian.kill(mark)
    return outcome
