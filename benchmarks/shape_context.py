"""OpenCV's shape context, from its contrib build. Prints the CPU seconds a pair. Needs no shapeseek.

python shape_context.py IN.npz OUT.npy, where IN has the outlines `queries` and `gallery`.
"""

import sys
import time

import cv2
import numpy as np

cv2.setNumThreads(1)
extractor, outlines = cv2.createShapeContextDistanceExtractor(), np.load(sys.argv[1])
queries, gallery = (outlines[name].astype(np.float32)[:, :, None] for name in ("queries", "gallery"))
started = time.process_time()
distances = np.array([[extractor.computeDistance(query, other) for other in gallery] for query in queries])
print((time.process_time() - started) / distances.size)
np.save(sys.argv[2], distances)
