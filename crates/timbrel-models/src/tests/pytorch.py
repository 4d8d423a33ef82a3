"""Writes `pytorch.json`: what PyTorch, in f64, makes of the weights and batches that `pytorch.rs` also draws.

Run it from a checkout of the workspace.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch.nn import functional

sys.path.insert(0, str(Path(__file__).resolve().parents[4] / "benches"))
from torch_network import Architecture, Arrays, learned, logits, probabilities

STEPS, BUCKETS = 10, 12


def hashes(stream: int, count: int) -> Any:
    x = np.arange(count, dtype=np.uint32) + np.uint32(stream * 0x9E3779B9 % 2**32)
    for _ in range(3):
        x = (x ^ (x >> 16)) * np.uint32(0x045D9F3B)
    return x >> 8


def noise(stream: int, *shape: int) -> torch.Tensor:
    """From -1 to 1, exact in f32."""
    return torch.from_numpy(hashes(stream, int(np.prod(shape))) / 2**23 - 1).reshape(shape)


def sketch(array: torch.Tensor) -> list[float]:
    """A few sums with random signs. Two sketches are about as far apart as their arrays."""
    mixed = hashes(0, array.numel())
    return rounded(np.bincount(mixed // 2 % BUCKETS, array.numpy().ravel() * (1 - 2.0 * (mixed % 2)), BUCKETS))


def rounded(values: Any) -> list[float]:
    return [float(f"{value:.6g}") for value in np.ravel(values)]


def shapes(architecture: Architecture) -> Iterator[tuple[str, list[int]]]:
    channels, rows, frames = architecture["input"]
    channels += architecture["scaling"] == "below-peak"
    for index, layer in enumerate([*architecture["layers"], {"dense": architecture["outputs"]}]):
        if layer == "fold-rows":
            channels, rows = channels * rows, 1
        elif isinstance(layer, str):
            channels, rows, frames = channels * (1 + (layer == "mean-and-max")), 1, 1
        elif block := layer.get("conv"):
            yield f"{index}.weight", [block["channels"], channels, *block["kernel"]]
            channels, rows, frames = block["channels"], rows >> block["pool"], frames >> block["pool"]
            for name in ["bias", "gain", "mean", "variance"] if block["norm"] else ["bias"]:
                yield f"{index}.{name}", [channels]
        else:
            yield f"{index}.weight", [layer["dense"], channels * rows * frames]
            yield f"{index}.bias", [layer["dense"]]
            channels, rows, frames = layer["dense"], 1, 1


def draw(architecture: Architecture) -> Arrays:
    arrays = {}
    for stream, (name, shape) in enumerate(shapes(architecture), 100):
        kind = name.split(".")[1]
        centre, spread = {"weight": (0, np.sqrt(6 / np.prod(shape[1:]))), "gain": (0.5, 1), "variance": (1, 0.5)}.get(
            kind, (0, 0.1)
        )
        arrays[name] = (centre + spread * noise(stream, *shape)).float().double()
    return arrays


def batch(case: dict[str, Any], number: int) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    architecture, examples = case["architecture"], case["examples"]
    classes = architecture["outputs"]
    inputs = noise(1 + number, examples, *architecture["input"]) * (64 if architecture["scaling"] != "none" else 1)
    labels = noise(11 + number, examples, classes)
    targets = labels == labels.amax(1, keepdim=True) if architecture["head"] == "softmax" else labels > 0
    return inputs, targets.double(), (labels > -0.6) | (not case["masked"])


def loss(case: dict[str, Any], arrays: Arrays, number: int) -> Any:
    inputs, targets, known = batch(case, number % 2)
    architecture = case["architecture"]
    outputs = logits(architecture, arrays, inputs, True)
    weights = torch.tensor(case["class_weights"], dtype=torch.float64) if case["class_weights"] else None
    if case["loss"] == "hamming":
        return (probabilities(architecture, outputs) - targets).abs()[known].mean()
    if architecture["head"] == "softmax":
        return functional.cross_entropy(outputs.masked_fill(~known, -1e30), targets, weights)
    costs = functional.binary_cross_entropy_with_logits(outputs, targets, pos_weight=weights, reduction="none")
    return costs[known].mean()


def optimizers(arrays: list[torch.Tensor], optimizer: Any, rate: float) -> list[torch.optim.Optimizer]:
    name, settings = next(iter(optimizer.items())) if isinstance(optimizer, dict) else (optimizer, {})
    decay = settings.get("weight_decay", 0)
    hidden = [array for array in arrays if name == "muon" and array.dim() == 2 and min(array.shape) >= 32]
    rest = [array for array in arrays if all(array is not other for other in hidden)]
    groups = [{"params": [array], "weight_decay": decay * (array.dim() > 1)} for array in rest]
    usual = (torch.optim.SGD if name == "gradient-descent" else torch.optim.AdamW)(groups, rate)
    return [usual, *([torch.optim.Muon(hidden, rate, decay, adjust_lr_fn="match_rms_adamw")] if hidden else [])]


def run(architecture: Architecture, examples: int, optimizer: Any, rate: float, **options: Any) -> dict[str, Any]:
    case = {"architecture": architecture, "examples": examples, "optimizer": optimizer, "learning_rate": rate}
    case |= {"loss": "cross-entropy", "class_weights": [], "masked": False} | options
    arrays = draw(architecture)
    parameters = learned(arrays)
    steppers = optimizers(list(parameters.values()), optimizer, rate)

    def predict() -> list[float]:
        return rounded(probabilities(architecture, logits(architecture, arrays, batch(case, 0)[0], False)).detach())

    case["scores_before"], losses = predict(), []
    for step in range(STEPS + 1):
        for stepper in steppers:
            stepper.zero_grad()
        value = loss(case, arrays, step)
        value.backward()
        if step == 0:
            case["gradients"] = {
                name: sketch(array.grad) for name, array in parameters.items() if array.grad is not None
            }
        # PyTorch's Muon rounds to 8 bits for speed, which would hide small errors.
        with mock.patch("torch.bfloat16", value.dtype):
            for stepper in steppers:
                stepper.step()
        losses.append(value.item())
    return case | {"losses": rounded(losses), "scores_after": predict()}


def network(shape: list[int], layers: list[Any], outputs: int, head: str, scaling: str = "none") -> Architecture:
    return {"input": shape, "scaling": scaling, "layers": layers, "outputs": outputs, "head": head}


def conv(channels: int, pool: bool = True, norm: bool = False, kernel: tuple[int, int] = (3, 3)) -> Any:
    return {"conv": {"channels": channels, "kernel": kernel, "norm": norm, "pool": pool}}


def dense(*sizes: int) -> list[Any]:
    return [{"dense": size} for size in sizes]


def cnn(*channels: int) -> list[Any]:
    return [*map(conv, channels[:-1]), conv(channels[-1], False), "global-average", *dense(1024, 512, 256, 64, 32)]


def main() -> None:
    musdb, medleydb = dense(512, 256, 64, 32), dense(4096, 4096, 2048, 2048, 1024, 1024, 512, 256, 128, 64, 32)
    lenet = [conv(32, kernel=(5, 5)), conv(64, kernel=(5, 5)), *dense(1024)]
    tagger = [
        conv(16, True, True),
        *(conv(channels, pool, True) for channels, pool in [(48, True), (48, False), (96, True), (128, False)]),
        *(conv(160, pool, True) for pool in (True, False)),
        "fold-rows",
        conv(320, False, True, (1, 1)),
        conv(256, False, True, (1, 3)),
        "mean-and-max",
    ]
    uneven = {"class_weights": [0.5, 1, 3, 2], "masked": True}
    adam_w = {"adam-w": {"weight_decay": 50}}
    cases = {
        "musdb": run(network([1, 174, 1], musdb, 3, "sigmoid"), 9, "adam", 1e-3),
        "musdb-softmax": run(network([1, 174, 1], musdb, 4, "softmax"), 9, "adam", 1e-3, **uneven),
        "medleydb": run(network([1, 180, 1], medleydb, 7, "sigmoid"), 3, "adam", 3e-6, loss="hamming"),
        "shallow": run(network([1, 26, 1], dense(20), 11, "softmax"), 33, "gradient-descent", 0.1),
        "muon": run(network([1, 70, 1], dense(40, 100), 3, "sigmoid"), 33, {"muon": {"weight_decay": 2}}, 3e-3),
        "lenet": run(network([1, 32, 32], lenet, 11, "softmax"), 3, "gradient-descent", 1e-4),
        "cnn": run(network([2, 64, 67], cnn(32, 64, 128, 256, 512, 1024, 1024), 3, "sigmoid"), 1, "adam", 2e-6),
        "cnn-short": run(network([6, 13, 45], cnn(32, 64, 128, 256), 7, "softmax", "standard"), 2, "adam", 1e-5),
        "tagger": run(network([1, 35, 50], tagger, 4, "sigmoid", "below-peak"), 4, adam_w, 2e-5, **uneven),
        "long": run(
            network([2, 8, 1101], [conv(16), conv(32, False, True), "global-average"], 2, "sigmoid"), 3, "adam", 1e-3
        ),
    }
    lines = ",\n".join(f'"{name}":{json.dumps(case, separators=(",", ":"))}' for name, case in cases.items())
    Path(__file__).with_suffix(".json").write_text(f"{{\n{lines}\n}}\n")


if __name__ == "__main__":
    main()
