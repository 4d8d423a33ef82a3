"""The networks beside PyTorch: channels last, fused Adam, and normalisation folded for inference.

A name ends in the batch size where that is not the usual one, and in `-2-threads` where both sides get two.
"""

import ctypes
import re
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from harness import Job, Trial, relative_error
from torch.nn import functional
from torch_network import Arrays, learned, logits, probabilities, read_model

LEARNING_RATE = 1e-5
MEMORY_LIMIT_MIB = 2048
# After a job PyTorch's second thread spins for some milliseconds, on a core that our second thread may need.
TWO_THREAD_TURN_SECONDS = 0.03

# The shape of an example, the classes, the usual batch, and other batches for training and for inference.
NETWORKS: dict[str, tuple[tuple[int, int, int], int, int, list[int], list[int]]] = {
    "cnn": ((4, 80, 5168), 3, 2, [], [1]),
    "dense": ((1, 180, 1), 7, 32, [256], [1]),
    "tagger": ((1, 96, 128), 10, 32, [2, 128], [1, 128]),
    "lenet": ((1, 32, 32), 11, 32, [2, 256], [1, 256]),
    "shallow": ((1, 80, 1), 11, 32, [6705], [1, 6705]),
}


def fold_normalisation(arrays: Arrays) -> None:
    for layer in [name.removesuffix("gain") for name in arrays if name.endswith("gain")]:
        scale = arrays.pop(f"{layer}gain") / (arrays[f"{layer}variance"] + 1e-5).sqrt()
        arrays[f"{layer}weight"] *= scale[:, None, None, None]
        arrays[f"{layer}bias"] -= scale * arrays[f"{layer}mean"]


def peer(folder: Path, inputs: torch.Tensor, targets: torch.Tensor, training: bool) -> Callable[[], Any]:
    architecture, arrays = read_model(folder / "model.safetensors")
    inputs = inputs.contiguous(memory_format=torch.channels_last)
    for name, array in arrays.items():
        arrays[name] = array.contiguous(memory_format=torch.channels_last) if array.dim() == 4 else array

    def predict() -> Any:
        with torch.inference_mode():
            return probabilities(architecture, logits(architecture, arrays, inputs, False)).numpy()

    if not training:
        fold_normalisation(arrays)
        return predict

    optimizer = torch.optim.Adam(learned(arrays).values(), LEARNING_RATE, fused=True)
    is_softmax = architecture["head"] == "softmax"

    def step() -> float:
        optimizer.zero_grad()
        outputs = logits(architecture, arrays, inputs, True)
        loss: Any = (
            functional.cross_entropy(outputs, targets)
            if is_softmax
            else functional.binary_cross_entropy_with_logits(outputs, targets)
        )
        loss.backward()
        optimizer.step()
        return float(loss.detach())

    step()
    return step


def check_memory(folder: Path) -> None:
    status = Path("/proc", (folder / "pid").read_text(), "status").read_text()
    peak_mib = int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) // 1024
    print(f"our peak memory in cnn-train: {peak_mib} MiB", file=sys.stderr)
    if peak_mib >= MEMORY_LIMIT_MIB:
        raise RuntimeError(f"that is over the limit of {MEMORY_LIMIT_MIB} MiB")


def trial(name: str, training: bool, examples: int, threads: int, folder: Path) -> Trial:
    shape, classes, *_ = NETWORKS[name]
    random = np.random.default_rng(0)
    inputs = random.standard_normal((examples, *shape), np.float32) * (15 if name == "tagger" else 1)
    targets = np.eye(classes, dtype=np.float32)[random.integers(0, classes, examples)]
    np.save(folder / "inputs.npy", inputs)
    np.save(folder / "targets.npy", targets)
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    # Our side writes the weights, so the peer is built at its first call, which is not timed.
    built = cache(lambda: peer(folder, torch.from_numpy(inputs), torch.from_numpy(targets), training))

    def error(ours: Any, reference: Any) -> float:
        if (name, training, sys.platform) == ("cnn", True, "linux"):
            check_memory(folder)
        return relative_error(ours, reference)

    rate = LEARNING_RATE if training else None
    request = {"folder": str(folder), "name": name, "learning_rate": rate, "threads": threads}
    turn_seconds = TWO_THREAD_TURN_SECONDS if threads > 1 else 0.0
    return Trial(request, {"PyTorch": lambda: built()()}, tolerance=1e-3, error=error, turn_seconds=turn_seconds)


def jobs() -> Iterator[Job]:
    if sys.platform == "linux":
        # Our allocator keeps freed memory. So that PyTorch pays for no fresh pages either, glibc's does too.
        m_trim_threshold, m_mmap_max = -1, -4
        ctypes.CDLL(None).mallopt(m_trim_threshold, -1)
        ctypes.CDLL(None).mallopt(m_mmap_max, 0)
    for threads, ending in ((1, ""), (2, "-2-threads")):
        for name, (_, _, usual, *others) in NETWORKS.items():
            for kind, batches in zip(("train", "infer"), others, strict=True):
                for examples in (usual, *batches):
                    size = "" if examples == usual else f"-{examples}"
                    yield f"{name}-{kind}{size}{ending}", partial(trial, name, kind == "train", examples, threads)
