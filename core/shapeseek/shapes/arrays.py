"""Names for the array types that pass between modules."""

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
SignedBytes = NDArray[np.int8]
Floats = NDArray[np.float64]
Vectors = NDArray[np.float32]
Indices = NDArray[np.int32]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

Points = NDArray[np.float64]
"""A closed curve is (n, 2), with x to the right and y down. The last point joins the first."""

Complexes = NDArray[np.complex64]
"""Points or maps in the plane, as x + iy."""
