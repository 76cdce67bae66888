"""Plain NumPy versions of the kernels, written from the definitions."""

import numpy as np

N = 128
TURN = 1 << 16


def alignments(signature):
    """(mirrored, shift, values) for every way to lay the query on a stored signature."""
    values = signature.astype(int)
    return [
        (mirrored, r, np.roll(-values[::-1] if mirrored else values, -r))
        for mirrored in (0, 1)
        for r in range(N)
    ]


def _rotation(mirrored, shift, query_angle, stored_angle):
    start = TURN // N - query_angle if mirrored else query_angle
    turned = -((start + shift * TURN // N - int(stored_angle) + TURN // 2) % TURN - TURN // 2)
    return abs(turned), turned < 0


def _is_allowed(mirrored, turned, mirror, max_rotation):
    return mirrored <= mirror and turned <= max(max_rotation * TURN / 360, TURN / N / 2)


def median_match(query, query_angle, stored, stored_angle, mirror=True, max_rotation=180):
    """Distance and residual in 128ths of a step, mirrored, and the rotation's size and sign."""
    ways = alignments(query)
    apart = (np.array([values for _, _, values in ways]) - stored) % 256
    apart = np.minimum(apart, 256 - apart)
    matches = (
        (N * distance, residual, mirrored, *_rotation(mirrored, shift, query_angle, stored_angle))
        for (mirrored, shift, _), distance, residual in zip(
            ways, np.sort(apart)[:, N // 2], apart.sum(axis=1), strict=True
        )
    )
    return min(match for match in matches if _is_allowed(*match[2:4], mirror, max_rotation))


def euclidean_distance(query, stored, mirror=True, max_rotation=180):
    """In steps. Only for signatures whose neighbouring samples are under half a turn apart."""
    distances = []
    for mirrored, shift, values in alignments(np.unwrap(query.astype(int), period=256)):
        apart = np.unwrap(stored.astype(int), period=256) - values
        turned, _ = _rotation(mirrored, shift, 0, apart.sum() * TURN // 256 // N)
        if _is_allowed(mirrored, turned, mirror, max_rotation):
            distances.append(apart.std())
    return min(distances)


def eoac(grey, prominent, similar_orientation, similar_amplitude):
    values = grey.astype(int)
    smoothed_down, smoothed_across = (
        values[:-2] + 2 * values[1:-1] + values[2:],
        values[:, :-2] + 2 * values[:, 1:-1] + values[:, 2:],
    )
    across, down = smoothed_down[:, 2:] - smoothed_down[:, :-2], smoothed_across[2:] - smoothed_across[:-2]
    rows, columns = np.nonzero(across**2 + down**2 > (4 * prominent) ** 2)
    amplitude = np.minimum(np.hypot(across, down) / 4, 255).astype(int)[rows, columns]
    orientation = np.floor(np.arctan2(down, across) * 256 / np.pi + 0.5).astype(int)[rows, columns] % 256
    turned = np.abs((orientation[:, None] - orientation + 128) % 256 - 128)
    similar = (turned <= similar_orientation) & (np.abs(amplitude[:, None] - amplitude) <= similar_amplitude)
    apart = np.rint(np.hypot(rows[:, None] - rows, columns[:, None] - columns))
    counts = np.stack([(similar & (apart == distance)).sum(axis=1) for distance in (1, 3, 5, 7)], axis=1)
    shares = np.maximum(1 - np.abs((orientation * 36 / 256 - np.arange(36)[:, None] + 18) % 36 - 18), 0)
    return shares @ counts / max(counts.sum(), 1)
