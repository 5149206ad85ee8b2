"""The plain script that `jaxvir predict` is timed against. Usage: timm_predict.py TIMM_NAME FOLDER"""

import sys
from pathlib import Path

import numpy as np
import tifffile
import timm
import torch
from PIL import Image

from worker import BATCH, CLASSES

name, folder = sys.argv[1:]
device = "cuda" if torch.cuda.is_available() else "cpu"
model = timm.create_model(name, pretrained=True, num_classes=CLASSES).to(device).eval()
files = sorted(Path(folder).glob("*.tif"))
with torch.inference_mode():
    for start in range(0, len(files), BATCH):
        images = [Image.fromarray(tifffile.imread(file) / np.float32(65535)) for file in files[start : start + BATCH]]
        batch = torch.tensor(np.stack([image.resize((224, 224), Image.BILINEAR) for image in images]))
        print(model(((batch[:, None] - 0.45) / 0.22).expand(-1, 3, -1, -1).to(device)).softmax(1).max(1))
