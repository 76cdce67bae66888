"""Tell which files were renamed, by their content."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import NamedTuple

from shapeseek.indexer.jobs import IMAGES_A_COMMIT
from shapeseek.indexer.walking import size_and_time


class File(NamedTuple):
    id: str
    digest: bytes
    stamp: str


# Among files of the same content, each of which may have its own metadata: the surest signs first.
_SIGNS: tuple[Callable[[File], Hashable], ...] = (
    lambda file: (size_and_time(file.stamp), file.id.rpartition("/")[2]),
    lambda file: size_and_time(file.stamp),
    lambda file: file.id.rpartition("/")[2],
    lambda file: None,
)


def pair_up(left: list[File], arrived: list[File]) -> dict[str, str]:
    """The new id for each old one whose content has turned up."""
    moves = {}
    for sign in _SIGNS:
        waiting = defaultdict(list)
        for file in sorted(left, reverse=True):
            waiting[file.digest, sign(file)].append(file)
        unpaired = []
        for file in sorted(arrived):
            if alike := waiting.get((file.digest, sign(file))):
                moves[alike.pop().id] = file.id
            else:
                unpaired.append(file)
        left, arrived = [file for file in left if file.id not in moves], unpaired
    return moves


def in_commits(moves: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """A chain, in which one file takes the name that another leaves, must not be split."""
    rest, targets = dict(moves), set(moves.values())
    commit: dict[str, str] = {}
    for old in sorted(moves, key=lambda old: old in targets):  # The starts of chains, and then circles.
        while old in rest:
            commit[old] = rest.pop(old)
            old = commit[old]
        if len(commit) >= IMAGES_A_COMMIT:
            yield commit
            commit = {}
    if commit:
        yield commit
