"""Tell which files were renamed, by their content."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import NamedTuple

from shapeseek.indexer.jobs import IMAGES_A_COMMIT
from shapeseek.indexer.walking import size_and_time
from shapeseek.store.images import Record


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


def recognise(
    changed: Mapping[str, str],
    leaving: Mapping[str, str],
    digest_of: Callable[[str], bytes | None],
    records_of: Callable[[list[str]], dict[str, Record]],
) -> tuple[set[str], dict[str, str]]:
    """The files that were only touched, and the new id for each old one whose content has turned up.

    `changed` has the stamps of new and changed files, and `leaving` the old ones of changed and lost files.
    """
    sizes = {size_and_time(stamp)[0] for stamp in leaving.values()}
    suspects = (image_id for image_id, stamp in changed.items() if size_and_time(stamp)[0] in sizes)
    digests = {image_id: digest for image_id in suspects if (digest := digest_of(image_id))}
    stored = records_of([*{*leaving, *digests}]) if digests else {}
    left = leaving.keys() & stored.keys()
    touched = {image_id for image_id in left if stored[image_id].digest == digests.get(image_id)}
    uploads = {image_id for image_id, record in stored.items() if record.source is None}
    return touched, _pair_up(
        [File(one, stored[one].digest, leaving[one]) for one in left - touched],
        [File(one, digests[one], changed[one]) for one in digests.keys() - touched - uploads],
    )


def _pair_up(left: list[File], arrived: list[File]) -> dict[str, str]:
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
