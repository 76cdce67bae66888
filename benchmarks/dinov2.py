"""Embed images with DINOv2-small on one thread, and print the CPU seconds an image. Needs no shapeseek.

python dinov2.py OUT.npy IMAGE...
"""

import sys
import time

import numpy as np
import torch
from PIL import Image, ImageOps
from transformers import AutoModel

torch.set_num_threads(1)
model = AutoModel.from_pretrained("facebook/dinov2-small").eval()


def embed(path: str) -> np.ndarray:
    picture = Image.open(path).convert("RGB")
    border = np.asarray(picture)[[0, -1]].reshape(-1, 3)
    square = ImageOps.pad(picture, (224, 224), color=tuple(np.median(border, axis=0).astype(int).tolist()))
    pixels = (np.asarray(square, np.float32) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    with torch.inference_mode():
        return model(torch.from_numpy(pixels).float().permute(2, 0, 1)[None]).pooler_output[0].numpy()


embed(sys.argv[2])
started = time.process_time()
embeddings = [embed(name) for name in sys.argv[2:]]
print((time.process_time() - started) / len(embeddings))
np.save(sys.argv[1], embeddings)
