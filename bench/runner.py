"""Runs a program that prints one JSON line per result, and outlives its crashes and hangs."""

import json
import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

Record = dict[str, Any]

CANNOT_START = 2  # The exit status of a program that can run no workload at all.
ALL = "all workloads"  # The workload of a record which says that a program cannot start.


@dataclass(frozen=True)
class Contender:
    """A program that takes workloads as arguments, and reports each for `columns` in order."""

    name: str
    command: list[str]
    workloads: list[str]
    columns: tuple[str, ...]
    labels: Record  # Added to its failures, until a record of its own gives them.


class ProgramError(Exception):
    """A program ended badly, or fell silent."""

    def __init__(self, reason: str, status: int) -> None:
        super().__init__(reason)
        self.status = status


def stop(process: subprocess.Popen[str]) -> None:
    """Ends the process together with its compile workers, which would hold its pipe open."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


def read_records(command: list[str], environment: dict[str, str], timeout: float) -> Generator[Record, None, None]:
    """Yields what the program prints, and raises ProgramError if asked for more than that.

    Each record restarts the clock of `timeout`. Closing the generator ends the program.
    """
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(
            command,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            errors="replace",
            start_new_session=True,
        ) as process,
    ):
        timed_out = threading.Event()
        progress = threading.Event()

        def watch() -> None:
            waited = 0.0
            while process.poll() is None and not timed_out.is_set():
                waited = 0.0 if progress.wait(0.05) else waited + 0.05
                progress.clear()
                if waited > timeout:
                    timed_out.set()
            stop(process)

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            for line in process.stdout or ():
                if line.startswith('{"'):  # Libraries print other things too.
                    with suppress(ValueError):
                        progress.set()
                        yield json.loads(line)
        except BaseException:
            stop(process)
            raise
        finally:
            watcher.join()
        status = process.wait()
        log.seek(0)
        last_words = " / ".join(line.strip() for line in log.read().strip().splitlines()[-3:])
        if timed_out.is_set():
            raise ProgramError(f"no result after {timeout:g} s", status)
        if status < 0:
            raise ProgramError(f"{signal.strsignal(-status)}. {last_words}".strip(), status)
        raise ProgramError(last_words or f"ended with status {status}", status)


def measure(contender: Contender, environment: dict[str, str], timeout: float) -> Iterator[Record]:
    """Yields a result or an error for each workload.

    After a failure the rest run in a new process, since a fault on a GPU spoils its context.
    """
    remaining = list(contender.workloads)
    labels = contender.labels
    barren_runs = 0
    while remaining:
        reported = 0  # Columns of the first remaining workload.
        barren_runs += 1
        try:
            command = contender.command + remaining
            with closing(read_records(command, environment, timeout)) as records:
                for record in records:
                    barren_runs = 0
                    labels = {key: record.get(key, value) for key, value in labels.items()}
                    yield record
                    reported += record.get("workload") == remaining[0]
                    if reported == len(contender.columns):
                        remaining.pop(0)
                        reported = 0
                    if "error" in record or not remaining:
                        break
        except ProgramError as error:
            failure = {"peer": contender.columns[reported], **labels, "error": str(error)}
            if error.status == CANNOT_START or barren_runs == 3:  # It is not the workloads' fault.
                yield {"workload": ALL, **failure}
                return
            yield {"workload": remaining.pop(0), **failure}
