"""A segment's two inverted files of local features: that of its figures, and that of its scenes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shapeseek.shapes.arrays import Bytes, Complexes, Indices, Vectors
from shapeseek.shapes.descriptors.description import FEATURE_TYPE
from shapeseek.store.tables.images import AnyRow

if TYPE_CHECKING:
    from shapeseek.shapes.regions.features import Features

Owner = Literal["figure", "scene"]


class FeatureFile(NamedTuple):
    """Features in the order of their cells. Cell c has those from starts[c] up to starts[c + 1]."""

    frames: Complexes
    magnitudes: Bytes
    phases: Bytes
    owners: Indices
    """The number of each one's figure or scene."""
    centroids: Vectors
    starts: Indices


@dataclass(frozen=True, eq=False, kw_only=True)
class FeatureArrays:
    """The arrays of a segment that hold its scenes, and its two FeatureFiles."""

    scene_images: Indices
    scene_pages: NDArray[np.uint16]

    figure_feature_frames: Complexes
    figure_feature_magnitudes: Bytes
    figure_feature_phases: Bytes
    figure_feature_owners: Indices
    figure_feature_centroids: Vectors
    figure_feature_starts: Indices

    scene_feature_frames: Complexes
    scene_feature_magnitudes: Bytes
    scene_feature_phases: Bytes
    scene_feature_owners: Indices
    scene_feature_centroids: Vectors
    scene_feature_starts: Indices

    def feature_file(self, owner: Owner) -> FeatureFile:
        """Return the features of the figures, or of the scenes."""
        return FeatureFile(*(getattr(self, f"{owner}_feature_{name}") for name in FeatureFile._fields))


def feature_arrays(owner: Owner, parts: Sequence["Features"], owners: Indices) -> dict[str, NDArray[Any]]:
    """Sort some features into cells, and return the arrays of their file by name."""
    from shapeseek.shapes.regions.inverted_file import cluster  # Most commands never need numba.

    frames, magnitudes, phases = map(np.concatenate, zip(*parts, strict=True))
    centroids, cells = cluster(magnitudes)
    order = np.argsort(cells, kind="stable")
    starts = cells[order].searchsorted(np.arange(len(centroids) + 1)).astype(np.int32)
    file = FeatureFile(frames[order], magnitudes[order], phases[order], owners[order], centroids, starts)
    return {f"{owner}_feature_{name}": array for name, array in file._asdict().items()}


def scene_arrays(rows: Iterable[AnyRow], image_numbers: Mapping[int, int]) -> dict[str, NDArray[Any]]:
    """Return the arrays for some rows of the table `scenes`."""
    from shapeseek.shapes.regions.features import Features

    # The pictures are let go at once, since they are the greater part.
    found = sorted((image_numbers[row.image], row.number, row.features) for row in rows)
    records = np.frombuffer(b"".join(blob for *_, blob in found), FEATURE_TYPE)
    counts = [len(blob) // FEATURE_TYPE.itemsize for *_, blob in found]
    owners = np.arange(len(found), dtype=np.int32).repeat(np.array(counts, np.int64))
    return {
        "scene_images": np.array([image for image, *_ in found], np.int32),
        "scene_pages": np.array([page for _, page, _ in found], np.uint16),
        **feature_arrays("scene", [Features(*(records[name] for name in Features._fields))], owners),
    }
