"""Print DINOv2-small's CPU seconds an image, from file to embedding, on one thread. Needs no shapeseek."""

import sys
import time

import numpy as np
import torch
from PIL import Image, ImageOps
from transformers import AutoModel

torch.set_num_threads(1)
model = AutoModel.from_pretrained("facebook/dinov2-small").eval()


def embed(path: str) -> None:
    picture = ImageOps.pad(Image.open(path).convert("RGB"), (224, 224))
    pixels = (np.asarray(picture, np.float32) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    with torch.inference_mode():
        model(torch.from_numpy(pixels).float().permute(2, 0, 1)[None])


embed(sys.argv[1])
started = time.process_time()
for name in sys.argv[1:]:
    embed(name)
print((time.process_time() - started) / len(sys.argv[1:]))
