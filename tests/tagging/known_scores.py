"""Writes known_scores.json: the pretrained tagger's scores by librosa and PyTorch alone.

Run it again whenever the weights change.
"""

import json
from pathlib import Path

import librosa
import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

HERE = Path(__file__).parent
WEIGHTS = HERE / "../../crates/timbrel-models/weights/tagger.safetensors"
RATE_HZ = 16_000


def signal() -> NDArray[np.float64]:
    n = np.arange(1, 127 * 384 + 1)
    seconds, turn = n / RATE_HZ, 2 * np.pi
    hz = 110 * (1 + n // 8000 % 3 / 4)
    phase = turn * 660 * seconds + np.sin(turn * 5.5 * seconds)
    pluck = sum(np.cos(turn * hz * k * seconds) * np.exp(-k * (seconds % 0.5) * 2) / k for k in range(1, 13))
    held = sum(np.cos(k * phase) / k for k in range(1, 7))
    return np.asarray(0.2 * pluck + 0.1 * held)


def read_model() -> tuple[dict[str, torch.Tensor], str]:
    content = WEIGHTS.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    index = json.loads(content[8:start])
    (header,) = index.pop("__metadata__").values()
    arrays = {}
    for name, entry in index.items():
        first, last = entry["data_offsets"]
        values = np.frombuffer(content[start + first : start + last], "<f4")
        arrays[name] = torch.tensor(values).reshape(entry["shape"])
    return arrays, header


def main() -> None:
    arrays, header = read_model()
    model = json.loads(header)["header"]
    samples = signal()
    power = librosa.feature.melspectrogram(
        y=samples - samples.mean(), sr=RATE_HZ, n_fft=1024, hop_length=384, n_mels=96, fmin=30, fmax=8000
    )
    decibels = torch.tensor(librosa.power_to_db(power, ref=np.max, top_db=80), dtype=torch.float32)
    rows = ((2 * torch.arange(96) + 1) / 96 - 1)[:, None].expand_as(decibels)
    flow = torch.stack([decibels / 20 + 2, rows])[None]
    layers = model["architecture"]["layers"]
    for number, layer in enumerate(layers):
        if layer == "fold-rows":
            flow = flow.transpose(1, 2).flatten(1, 2).unsqueeze(2)
        elif layer == "mean-and-max":
            flow = torch.cat([flow.mean((2, 3)), flow.amax((2, 3))], 1)
        else:
            flow = functional.conv2d(flow, arrays[f"{number}.weight"], padding="same")
            norm = (arrays[f"{number}.{name}"] for name in ("mean", "variance", "gain", "bias"))
            flow = functional.batch_norm(flow, *norm).relu()
            flow = functional.max_pool2d(flow, 2) if layer["conv"]["pool"] else flow
    logits = functional.linear(flow, arrays[f"{len(layers)}.weight"], arrays[f"{len(layers)}.bias"])
    scores = dict(zip(model["classes"], logits.sigmoid()[0].tolist(), strict=True))
    (HERE / "known_scores.json").write_text(json.dumps(scores, indent=2) + "\n")


if __name__ == "__main__":
    main()
