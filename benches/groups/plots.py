"""Pictures beside Matplotlib's and Pillow's, from an array to the bytes of a PNG file.

The peer draws the same things in the same boxes. Its lettering differs, so both pictures are compared as thumbnails.
"""

import io
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import Job, Trial, relative_error
from matplotlib.figure import Figure
from PIL import Image

LANES = 10
TIMELINE_SECONDS = 50
BLUE = "#1b6ebb"
THUMBNAIL = (10, 10)


def figure(width: int, height: int) -> Any:
    """A point is a pixel at 72 dots an inch."""
    return Figure((width / 72, height / 72), dpi=72)


def box(picture: Any, left: int, top: int, width: int, height: int) -> Any:
    across, down = picture.bbox.size
    return picture.add_axes((left / across, 1 - (top + height) / down, width / across, height / down))


def png(picture: Any) -> bytes:
    file = io.BytesIO()
    picture.savefig(file, format="png")
    return file.getvalue()


def panel(picture: Any, values: Any, top: int, height: int) -> None:
    image = box(picture, 92, top, 1188, height).imshow(values, origin="lower", aspect="auto")
    picture.colorbar(image, box(picture, 1292, top, 20, height))


def spectrogram(values: Any) -> bytes:
    picture = figure(1400, 36 + 380 * len(values))
    for channel, plane in enumerate(values):
        panel(picture, plane, 60 + 380 * channel, 308)
    return png(picture)


def timeline(segments: int, values: Any) -> bytes:
    picture = figure(1400, 424 + 32 * LANES)
    panel(picture, values[0], 46, 320)
    lanes, period = box(picture, 92, 376, 1188, 32 * LANES), TIMELINE_SECONDS / segments
    for lane in range(LANES):
        spans = [(period * number, period / 2) for number in range(segments)]
        lanes.broken_barh(spans, (lane + 0.12, 0.76), color="#104e96")
    lanes.set(xlim=(0, TIMELINE_SECONDS), ylim=(0, LANES), yticks=np.arange(LANES) + 0.5)
    return png(picture)


def confusion(values: Any) -> bytes:
    counts, classes = values[0].astype(int), values.shape[1]
    grid = max(32, 420 // classes) * classes
    picture = figure(68 + grid + 120, 48 + grid + 68)
    axes = box(picture, 68, 48, grid, grid)
    image = axes.imshow(counts / counts.sum(axis=1, keepdims=True), vmin=0, vmax=1)
    picture.colorbar(image, box(picture, 80 + grid, 48, 20, grid))
    axes.set(xticks=range(classes), yticks=range(classes))
    for (row, column), count in np.ndenumerate(counts):
        axes.text(column, row, count, ha="center", va="center", color="white")
    return png(picture)


def chart(style: dict[str, Any], values: Any) -> bytes:
    picture = figure(900, 640)
    axes = box(picture, 92, 26, 792, 550)
    # For dots of one colour, `plot` is much faster than `scatter`.
    axes.plot(*values[0], color=BLUE, **style)
    axes.margins(0.02)
    axes.set(xlabel="x", ylabel="y")
    axes.grid(alpha=0.3)
    return png(picture)


def grey(values: Any) -> bytes:
    file = io.BytesIO()
    Image.fromarray(values[0].astype(np.uint8)).save(file, "png", compress_level=1)
    return file.getvalue()


def ink(file: Any) -> Any:
    thumbnail = Image.open(io.BytesIO(bytes(file))).convert("RGB").resize(THUMBNAIL, Image.Resampling.BOX)
    return 255 - np.asarray(thumbnail, np.float64)


def decibels(channels: int, bands: int, frames: int) -> Any:
    slope = np.linspace(80, 20, bands)[:, None] + np.linspace(0, 60, frames)
    return slope + np.random.default_rng(0).uniform(0, 30, (channels, bands, frames))


def counts(classes: int) -> Any:
    return (np.random.default_rng(0).integers(0, 4, (classes, classes)) + 80 * np.eye(classes))[None]


def losses(steps: int) -> Any:
    done = np.linspace(0, 1, steps)
    return np.array([[done, np.exp(-4 * done) + np.random.default_rng(0).normal(0, 0.05, steps)]])


def cloud(points: int) -> Any:
    return np.random.default_rng(0).standard_normal((1, 2, points))


def trial(kind: str, peer: Callable[[Any], bytes], make: Callable[[], Any], segments: int, folder: Path) -> Trial:
    values = make().astype(np.float32)
    np.save(folder / "values.npy", values)
    return Trial(
        request={"values": str(folder / "values.npy"), "kind": kind, "segments": segments},
        peers={"Pillow" if kind == "grey" else "Matplotlib": lambda: peer(values)},
        tolerance=0.25,
        error=lambda ours, reference: relative_error(ink(ours), ink(reference)),
    )


def jobs() -> Iterator[Job]:
    line = partial(chart, {"linewidth": 2})
    scatter = partial(chart, {"linestyle": "", "marker": "o", "markersize": 7, "markeredgewidth": 0, "alpha": 0.7})
    for ending, frames, segments, classes, points in (
        ("-small", 87, 1, 3, 1000),
        ("", 5168, 20, 18, 10_000),
        ("-large", 51_680, 200, 57, 100_000),
    ):
        kinds: dict[str, tuple[Callable[[Any], bytes], Callable[[], Any]]] = {
            "spectrogram": (spectrogram, partial(decibels, 2, 256, frames)),
            "timeline": (partial(timeline, segments), partial(decibels, 1, 128, frames)),
            "confusion": (confusion, partial(counts, classes)),
            "line": (line, partial(losses, points)),
            "scatter": (scatter, partial(cloud, points)),
            "grey": (grey, partial(decibels, 1, 256, frames)),
        }
        for kind, (peer, make) in kinds.items():
            yield kind + ending, partial(trial, kind, peer, make, segments)
