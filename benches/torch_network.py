"""timbrel's networks in PyTorch, from the architecture and the arrays of a model file."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

Architecture = dict[str, Any]
Arrays = dict[str, Tensor]


def read_model(path: Path) -> tuple[Architecture, Arrays]:
    content = path.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    entries = json.loads(content[8:start])
    header = json.loads(entries.pop("__metadata__")["timbrel"])["header"]
    arrays = {
        name: torch.tensor(
            np.frombuffer(content, "<f4", np.prod(entry["shape"]), start + entry["data_offsets"][0])
        ).reshape(entry["shape"])
        for name, entry in entries.items()
        if not name.startswith("attachment.")
    }
    return header["architecture"], arrays


def learned(arrays: Arrays) -> Arrays:
    """The arrays that take gradients, marked so."""
    return {name: array.requires_grad_() for name, array in arrays.items() if not name.endswith(("mean", "variance"))}


def scaled(scaling: str, x: Tensor) -> Tensor:
    if scaling == "standard":
        return (x - x.mean((2, 3), keepdim=True)) / x.std((2, 3), correction=0, keepdim=True)
    if scaling == "below-peak":
        rows = x.shape[2]
        position = (2 * torch.arange(rows, dtype=x.dtype) + 1) / rows - 1
        levels = (x - x.amax((1, 2, 3), keepdim=True)).clamp_(min=-80).div_(20).add_(2)
        return torch.cat([levels, position[:, None].expand_as(x[:, :1])], 1)
    return x


def block(x: Tensor, conv: dict[str, Any], arrays: Arrays, index: int, training: bool) -> Tensor:
    weight, bias = arrays[f"{index}.weight"], arrays[f"{index}.bias"]
    padding = [taps // 2 for taps in conv["kernel"]]
    x = x.contiguous(memory_format=torch.channels_last)
    if f"{index}.gain" in arrays:
        mean, variance, gain = (arrays[f"{index}.{name}"] for name in ("mean", "variance", "gain"))
        x = functional.batch_norm(functional.conv2d(x, weight, padding=padding), mean, variance, gain, bias, training)
    else:
        x = functional.conv2d(x, weight, bias, padding=padding)
    # Pooling first leaves the ReLU a quarter of the work.
    return functional.max_pool2d(x, 2).relu() if conv["pool"] else x.relu_()


def logits(architecture: Architecture, arrays: Arrays, x: Tensor, training: bool) -> Tensor:
    x, convolved = scaled(architecture["scaling"], x), False
    hidden = architecture["layers"]
    for index, layer in enumerate([*hidden, {"dense": architecture["outputs"]}]):
        if layer == "fold-rows":
            x = x.permute(0, 3, 2, 1).flatten(2).unsqueeze(1).permute(0, 3, 1, 2)
        elif layer == "global-average":
            x = x.mean((2, 3))
        elif layer == "mean-and-max":
            x = torch.cat([x.mean((2, 3)), x.flatten(2).max(2).values], 1)
        elif "conv" in layer:
            x, convolved = block(x, layer["conv"], arrays, index, training), True
        else:
            x = x.permute(0, 2, 3, 1) if convolved and x.dim() == 4 else x
            x = functional.linear(x.flatten(1), arrays[f"{index}.weight"], arrays[f"{index}.bias"])
            x = x.relu_() if index < len(hidden) else x
    return x


def probabilities(architecture: Architecture, outputs: Tensor) -> Tensor:
    return outputs.softmax(1) if architecture["head"] == "softmax" else outputs.sigmoid()
