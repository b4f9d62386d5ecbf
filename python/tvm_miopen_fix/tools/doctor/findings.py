"""A line of the report, and checks that run in a process of their own."""

import json
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Literal

REPORT_IT = "Please report this as a bug, with this whole report."

_MARK = "finding: "  # Libraries print to standard output too.


@dataclass(frozen=True)
class Finding:
    status: Literal["ok", "note", "FAIL"]  # A note limits something, but models still run.
    topic: str
    detail: str
    fix: str = ""


def send_to_parent(findings: Iterable[Finding]) -> None:
    for finding in findings:
        print(f"\n{_MARK}{json.dumps(asdict(finding))}", flush=True)


def from_child(module: str, topic: str, fix: str, seconds: int) -> Iterator[Finding]:
    """Runs a module of this package. A crash or a hang in a driver is then one more finding."""
    command = [sys.executable, "-m", f"{__package__}.{module}"]
    with (
        tempfile.TemporaryFile("w+", errors="replace") as errors,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=errors, text=True, errors="replace"
        ) as child,
    ):
        timer = threading.Timer(seconds, child.kill)
        timer.start()
        try:
            for line in child.stdout or ():
                if line.startswith(_MARK):
                    yield Finding(**json.loads(line.removeprefix(_MARK)))
            status = child.wait()
            timed_out = timer.finished.is_set()
        finally:
            timer.cancel()
            child.kill()
        if status != 0:
            errors.seek(0)
            how = f"gave no answer in {seconds} s" if timed_out else _how_it_ended(status)
            detail = "\n".join([f"The check {how}.", *errors.read().splitlines()[-5:]])
            yield Finding("FAIL", topic, detail, fix)


def _how_it_ended(status: int) -> str:
    return f"died: {signal.strsignal(-status)}" if status < 0 else f"ended with status {status}"
