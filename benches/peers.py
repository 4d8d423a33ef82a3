"""Times timbrel beside its Python peers: on one thread, in one run, on the same input."""

import argparse
import importlib
import json
import os
import sys
from pathlib import Path


def main() -> None:
    groups = sorted(path.stem for path in (Path(__file__).parent / "groups").glob("[a-z]*.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("group", choices=groups)
    parser.add_argument("--json", action="store_true", help="print a JSON line for each job")
    parser.add_argument("--only", default="", metavar="REGEX", help="run the matching jobs only")
    args = parser.parse_args()

    # The peers read these once, when they are imported.
    for library in ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    import harness

    wrong = []
    for row in harness.run(args.group, importlib.import_module(f"groups.{args.group}").jobs, args.only):
        if args.json:
            print(json.dumps(row._asdict()), flush=True)
        else:
            print(
                f"{row.job:<28}{row.ours_ms:>10.3f} ms  {row.peer:<16}{row.peer_ms:>10.3f} ms"
                f"{row.ratio:>8.2f}x  error {row.error:.1e}",
                flush=True,
            )
        if not row.same:
            wrong.append(row.job)
    if wrong:
        sys.exit(f"error: our result differs from the peer's in: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
