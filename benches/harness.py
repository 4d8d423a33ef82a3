"""Builds our side of a group of jobs, and alternates it with the peers.

Our side is the bench target `peers_GROUP`; `worker/mod.rs` describes how the two talk.
"""

import json
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

ROOT = Path(__file__).parent.parent
ROUNDS = (3, 25)
SECONDS_PER_JOB = 2.0


def relative_error(ours: Any, reference: Any) -> float:
    ours, reference = np.asarray(ours), np.asarray(reference)
    if ours.shape != reference.shape:
        raise ValueError(f"our shape is {ours.shape}, the peer's {reference.shape}")
    return float(
        np.linalg.norm(ours - reference.astype(np.result_type(reference, np.float64))) / np.linalg.norm(reference)
    )


@dataclass
class Trial:
    """One job, ready to run. The first peer is the reference for our result."""

    request: dict[str, Any]
    peers: dict[str, Callable[[], Any]]
    tolerance: float
    error: Callable[[Any, Any], float] = field(default=relative_error)
    # Each side repeats the job for this long in its turn, and its last run counts.
    turn_seconds: float = 0.0


# A job's name, and what prepares it in a scratch folder.
Job = tuple[str, Callable[[Path], Trial]]


class Row(NamedTuple):
    job: str
    ours_ms: float
    peer: str
    peer_ms: float
    ratio: float
    error: float
    same: bool


def build(kind: str, name: str) -> str:
    """Builds a `bench` or an `example` for release, and gives the path of its program."""
    command = ["cargo", "build", "--release", f"--{kind}", name, "--message-format=json-render-diagnostics"]
    messages = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout
    return str([path for line in messages.splitlines() if (path := json.loads(line).get("executable"))][-1])


def clocked(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    call()
    return 1000 * (time.perf_counter() - start)


def turn(run_ms: Callable[[], float], seconds: float) -> float:
    end = time.perf_counter() + seconds
    while True:
        milliseconds = run_ms()
        if time.perf_counter() >= end:
            return milliseconds


def measure(name: str, trial: Trial, program: str, folder: Path) -> Row:
    result = folder / "ours.npy"
    with subprocess.Popen(
        [program, json.dumps(trial.request), result], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as worker:

        def ours() -> float:
            assert worker.stdin and worker.stdout
            print(file=worker.stdin, flush=True)
            if not (line := worker.stdout.readline()):
                raise RuntimeError(f"our side of {name} failed")
            return float(line)

        # The first round warms both sides, and gives the results to compare.
        ours()
        results = [peer() for peer in trial.peers.values()]
        error = trial.error(np.load(result), results[0])
        del results

        our_times: list[float] = []
        peer_times: dict[str, list[float]] = {peer: [] for peer in trial.peers}
        deadline = time.perf_counter() + SECONDS_PER_JOB
        while len(our_times) < ROUNDS[0] or (len(our_times) < ROUNDS[1] and time.perf_counter() < deadline):
            our_times.append(turn(ours, trial.turn_seconds))
            for peer, call in trial.peers.items():
                peer_times[peer].append(turn(partial(clocked, call), trial.turn_seconds))

    ours_ms = float(np.median(our_times))
    peer_ms, peer = min((float(np.median(times)), peer) for peer, times in peer_times.items())
    return Row(name, ours_ms, peer, peer_ms, peer_ms / ours_ms, error, error <= trial.tolerance)


def run(group: str, jobs: Callable[[], Iterator[Job]], only: str) -> Iterator[Row]:
    program = build("bench", f"peers_{group}")
    for name, prepare in jobs():
        if re.search(only, name):
            with tempfile.TemporaryDirectory() as folder:
                yield measure(name, prepare(Path(folder)), program, Path(folder))
