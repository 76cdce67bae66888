"""Kill the indexer and the server many times under writes. It fails if anything is lost."""

from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import print_table
from tests.crashing import survive_kills

# Enough for a quantiser to be trained, and trained again.
IDS = 36_000


def run(settings: Namespace) -> None:
    with TemporaryDirectory() as home:
        counts = survive_kills(Path(home), Path(home, "store"), settings.kills, IDS, seed=2)
    print_table(list(counts), [[f"{count:,}" for count in counts.values()]])
