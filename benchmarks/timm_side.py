"""The peers. Usage: timm_side.py float32|tuned|compiled|onnx TIMM_NAME infer|train BATCH IMAGES"""

import io
import os
import sys

import timm
import torch
from torchvision.transforms import v2

from worker import CLASSES, SIZE, Workload, serve

peer, name, *words = sys.argv[1:]
workload, tuned, on_gpu = Workload.from_words(*words), peer in ("tuned", "compiled"), torch.cuda.is_available()
device = "cuda" if on_gpu else "cpu"
layout = torch.channels_last if tuned else torch.contiguous_format
torch.backends.cudnn.benchmark = tuned
# Emulated bfloat16 is far slower than float32, so nobody who tunes would use it.
rounding = torch.autocast(device, torch.bfloat16, enabled=tuned and (on_gpu or torch.cpu._is_avx512_bf16_supported()))

model = timm.create_model(name, pretrained=True, num_classes=CLASSES).to(device, memory_format=layout).eval()
network = torch.compile(model) if peer == "compiled" else model
grey = torch.rand(workload.batch, 1, SIZE, SIZE, pin_memory=on_gpu)
mean, deviation = torch.tensor([(0.485, 0.456, 0.406), (0.229, 0.224, 0.225)], device=device)[..., None, None]


def in_colour(images: torch.Tensor) -> torch.Tensor:
    return ((images.to(device, non_blocking=True) - mean) / deviation).contiguous(memory_format=layout)


if workload.work == "train":
    flips = [v2.RandomHorizontalFlip(), v2.RandomVerticalFlip()]
    augment = v2.Compose(
        [*flips, v2.RandomRotation(15, v2.InterpolationMode.BILINEAR), v2.RandomResizedCrop(SIZE, (0.8, 1))]
    )
    optimiser = torch.optim.AdamW(model.train().parameters(), 1e-4, fused=tuned or None)
    labels = torch.arange(workload.batch, device=device) % CLASSES

    def step() -> torch.Tensor:
        # Beside a GPU, a loader's processes would augment on idle cores. The peer is given a perfect one.
        views = grey if on_gpu else torch.stack([augment(image) for image in grey])
        with rounding:
            loss = torch.nn.functional.cross_entropy(network(in_colour(views)), labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        return loss.detach()

    serve(lambda: sum(step() for _ in range(workload.batches)).item())
elif peer == "onnx":
    import onnxruntime

    torch.onnx.export(model, (in_colour(grey),), exported := io.BytesIO(), input_names=["x"], dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(exported.getvalue(), options, onnxruntime.get_available_providers())
    serve(lambda: [session.run(None, {"x": in_colour(grey).cpu().numpy()}) for _ in range(workload.batches)])
else:
    with torch.no_grad(), rounding:
        serve(lambda: torch.cat([network(in_colour(grey)) for _ in range(workload.batches)]).cpu())
