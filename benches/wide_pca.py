"""Runs exact PCA on a file of the thesis's size, and prints its time, peak memory and error.

The file takes 3.4 GB in the temporary folder. It needs GNU time.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from harness import build

ROWS, COLUMNS, COMPONENTS, BLOCKS = 600, 1_416_032, 180, 137


def write_rows(path: Path) -> np.ndarray:
    """Writes rows whose variance decays, and gives their exact projections, from f64."""
    random = np.random.default_rng(0)
    rows = np.lib.format.open_memmap(path, "w+", np.float32, (ROWS, COLUMNS))
    mixing = (random.normal(size=(ROWS, ROWS)) / np.arange(1, ROWS + 1) ** 0.55).astype(np.float32)
    gram = np.zeros((ROWS, ROWS))
    for block in np.split(rows, BLOCKS, axis=1):
        block[:] = mixing @ random.random(block.shape, np.float32) + 100
        centred = block - block.mean(axis=0, dtype=np.float64)
        gram += centred @ centred.T
    rows.flush()
    squares, vectors = np.linalg.eigh(gram)
    return np.asarray(vectors[:, ::-1][:, :COMPONENTS] * np.sqrt(squares[::-1][:COMPONENTS]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", default=["1"], nargs="+", metavar="N")
    program = build("example", "reduce")
    with tempfile.TemporaryDirectory() as folder:
        exact = write_rows(Path(folder, "rows.npy"))
        for threads in parser.parse_args().threads:
            options = f"rows.npy --components {COMPONENTS} --out out.npy --threads {threads}".split()
            subprocess.run(["time", "-f", "%e s, %M KiB at the peak", program, *options], cwd=folder, check=True)
            ours = np.load(Path(folder, "out.npy"))
            errors = np.linalg.norm(ours * np.sign((ours * exact).sum(axis=0)) - exact, axis=0)
            print(f"{threads} threads: the worst projection errs by {max(errors / np.linalg.norm(exact, axis=0)):.1e}")


if __name__ == "__main__":
    main()
