"""The peers. Usage: timm_side.py float32|tuned|compiled|onnx|train TIMM_NAME"""

import io
import os
import sys

import timm
import torch
from torchvision.transforms import v2

from worker import BATCH, CLASSES, serve

work, name = sys.argv[1:]
device = "cuda" if torch.cuda.is_available() else "cpu"
model = timm.create_model(name, pretrained=True, num_classes=CLASSES).to(device).eval()
grey = torch.rand(BATCH, 1, 224, 224)
mean, deviation = (torch.tensor(values)[:, None, None] for values in ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)))

if work == "train":
    flips = [v2.RandomHorizontalFlip(), v2.RandomVerticalFlip()]
    augment = v2.Compose(
        [*flips, v2.RandomRotation(15, v2.InterpolationMode.BILINEAR), v2.RandomResizedCrop(224, (0.8, 1))]
    )
    optimiser, labels = torch.optim.AdamW(model.train().parameters(), 1e-4), torch.arange(BATCH).to(device) % CLASSES

    def step() -> float:
        batch = (torch.stack([augment(image) for image in grey]) - mean) / deviation
        loss = torch.nn.functional.cross_entropy(model(batch.to(device)), labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        return loss.item()

    serve(step)
elif work == "onnx":
    import onnxruntime

    torch.onnx.export(
        model.cpu(), ((grey - mean) / deviation,), exported := io.BytesIO(), input_names=["x"], dynamo=False
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(exported.getvalue(), options, onnxruntime.get_available_providers())
    serve(lambda: session.run(None, {"x": ((grey - mean) / deviation).numpy()}))
else:
    # Emulated bfloat16 is far slower than float32, so nobody who tunes would use it.
    low = work != "float32" and (device == "cuda" or torch.cpu._is_avx512_bf16_supported())
    layout = torch.contiguous_format if work == "float32" else torch.channels_last
    model = model.to(memory_format=layout)
    network = torch.compile(model) if work == "compiled" else model
    with torch.no_grad(), torch.autocast(device, torch.bfloat16, enabled=low):
        serve(lambda: network(((grey - mean) / deviation).to(device, memory_format=layout)).cpu())
