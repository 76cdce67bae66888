"""Measure shapeseek on public data. docs/benchmarks.md says where to get it."""

import argparse
import os
from importlib import import_module
from pathlib import Path

import platformdirs

NAMES = (
    "accuracy",
    "scenes",
    "sketches",
    "damage",
    "outlining",
    "edges",
    "plates",
    "geometry",
    "duplicates",
    "limits",
    "indexing",
    "scale",
    "pictures",
    "prefilter",
    "churn",
    "rankings",
    "interfaces",
    "browsing",
    "live",
    "soak",
    "crashes",
    "cluster",
    "mishaps",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("benchmark", choices=(*NAMES, "all"))
    parser.add_argument("data", type=Path, help="the folder that holds mpeg7, kimia99 and the other sets")
    parser.add_argument("--icons", type=Path, required=True, help="the unpacked @iconify/json package")
    parser.add_argument("--outlines", type=int, default=1_000_000, help="the large collection's size")
    parser.add_argument("--queries", type=int, default=200, help="in each family of `scale` and `pictures`")
    parser.add_argument("--exact-queries", type=int, default=50, help="of those, for recall in `pictures`")
    parser.add_argument("--minutes", type=float, default=10, help="for `soak` and `mishaps`")
    parser.add_argument("--kills", type=int, default=200, help="for `crashes`")
    parser.add_argument(
        "--peer-python", help="a Python with torch, transformers, Pillow and OpenCV's contrib build"
    )
    parser.add_argument(
        "--part",
        choices=(
            "indexing",
            "placement",
            "searching",
            "calls",
            "dxf",
            "sheets",
            "countries",
            "loading",
            "forward",
            "speed",
            "reverse",
        ),
        help="of `cluster`, `geometry` or `scenes`",
    )
    parser.add_argument("--features", type=int, default=100_000, help="for `geometry`: how many to load")
    parser.add_argument("--release-python", help="for `geometry`: a Python that has release 0.1.0")
    parser.add_argument("--methods", nargs="+", help="for `accuracy` and `pictures`: only these searches")
    parser.add_argument("--sets", nargs="+", help="for `accuracy`, `scenes` and `sketches`: only these sets")
    parser.add_argument("--sample", type=int, default=50, help="for `accuracy`: the sample's size in a set")
    parser.add_argument("--sample-only", action="store_true", help="for `accuracy`: skip the other queries")
    parser.add_argument(
        "--large-store",
        type=Path,
        help="for `scenes` and `sketches`: a store of many icons, which may change",
    )
    parser.add_argument("--cache", type=Path, default=platformdirs.user_cache_path("shapeseek-benchmarks"))
    settings = parser.parse_args()
    settings.cache.mkdir(parents=True, exist_ok=True)
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")  # Before NumPy loads.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Or each command would compile its libraries again.
    for name in NAMES if settings.benchmark == "all" else [settings.benchmark]:
        print(f"\n## {name}\n", flush=True)
        import_module(f"benchmarks.{name}").run(settings)


if __name__ == "__main__":
    main()
