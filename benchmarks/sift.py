"""The peer for marks in scenes: OpenCV's SIFT as RootSIFT, in FLANN trees, checked by affine RANSAC."""

from pathlib import Path

import cv2
import numpy as np

from benchmarks.embeddings import opaque

LOGO_SIDE, LOGO_MARGIN = 128, 16
KEYPOINTS, NEIGHBOURS, CHECKED_LOGOS = 1_500, 10, 100
TREES, CHECKS = 4, 128
# Votes are divided by this power of a logo's number of keypoints.
POWER = 0.5
RANSAC_PIXELS, MIN_MATCHES = 3.0, 3
# A view that squashes or scales a logo by more than this has collapsed onto a few keypoints.
MAX_TILT, SCALES = 4, (0.1, 20)


def _features(grey: np.ndarray, limit: int = 0) -> tuple[np.ndarray, np.ndarray]:
    keypoints, descriptors = cv2.SIFT.create(limit).detectAndCompute(grey, None)
    if descriptors is None:
        return np.empty((0, 2), np.float32), np.empty((0, 128), np.float32)
    roots = np.sqrt(descriptors / descriptors.sum(axis=1, keepdims=True).clip(1))
    return np.array([one.pt for one in keypoints], np.float32).reshape(-1, 2), roots.reshape(-1, 128)


class Sift:
    """An index of logos, each drawn in both polarities."""

    def __init__(self, logos: list[Path]) -> None:
        cv2.setNumThreads(1)
        self._logos, found = logos, []
        for logo in logos:
            picture = opaque(logo).convert("L")
            picture.thumbnail((LOGO_SIDE, LOGO_SIDE))
            grey = np.pad(np.asarray(picture), LOGO_MARGIN, constant_values=255)
            found += _features(grey), _features(~grey)
        self._points, self._descriptors = map(np.concatenate, zip(*found, strict=True))
        self._owners = np.arange(len(found)).repeat([len(points) for points, _ in found]) // 2
        self._sizes = np.bincount(self._owners, minlength=len(logos)) + 1
        self._index = cv2.flann.Index(self._descriptors, {"algorithm": 1, "trees": TREES})

    def search(self, query: Path) -> list[Path]:
        """Return the logos that have inliers, with the most first."""
        points, descriptors = _features(np.asarray(opaque(query).convert("L")), KEYPOINTS)
        if not len(points):
            return []
        rows, squares = self._index.knnSearch(descriptors, NEIGHBOURS, params={"checks": CHECKS})
        # A match weighs as much as it is nearer than the last neighbour. Each stored keypoint keeps only its
        # best, or the letters of a page would outvote the logo.
        weights = (squares[:, -1:] - squares).ravel()
        order = np.argsort(-weights, kind="stable")
        best = order[np.unique(rows.ravel()[order], return_index=True)[1]]
        ours, theirs = best // NEIGHBOURS, rows.ravel()[best]
        owners, inliers = self._owners[theirs], {}
        votes = np.bincount(owners, weights[best], len(self._logos)) / self._sizes**POWER
        for logo in np.argsort(-votes, kind="stable")[:CHECKED_LOGOS].tolist():
            inliers[logo] = _inliers(self._points[theirs[owners == logo]], points[ours[owners == logo]])
        return [
            self._logos[logo] for logo in sorted(inliers, key=lambda logo: -inliers[logo]) if inliers[logo]
        ]


def _inliers(logo: np.ndarray, query: np.ndarray) -> int:
    """Count each place once, since one keypoint may have several orientations and neighbours."""
    if len(logo) < MIN_MATCHES:
        return 0
    matrix, mask = cv2.estimateAffine2D(logo, query, ransacReprojThreshold=RANSAC_PIXELS)
    if matrix is None or not np.isfinite(matrix).all():
        return 0
    long, short = np.linalg.svd(matrix[:, :2], compute_uv=False)
    if not (SCALES[0] < short and long < min(MAX_TILT * short, SCALES[1])):
        return 0
    return min(len(np.unique(side[mask[:, 0] > 0].round(), axis=0)) for side in (logo, query))
