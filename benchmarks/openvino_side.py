"""OpenVINO as a peer, on the processor and with its defaults. Usage: openvino_side.py TIMM_NAME infer BATCH IMAGES

With no arguments, it says which version and precision that means here.
"""

import sys

from worker import CLASSES, SIZE, Workload, serve

sys.modules["openvino_telemetry"] = None  # in case it is installed: OpenVINO would report its use to its makers


def description() -> str:
    import openvino

    precision = openvino.Core().get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name()
    return f"OpenVINO {openvino.__version__.partition('-')[0]} multiplies in {precision}"


def infer(name: str, workload: Workload) -> None:
    import openvino
    import timm
    import torch
    from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

    model = timm.create_model(name, pretrained=True, num_classes=CLASSES).eval()
    grey = torch.rand(workload.batch, 1, SIZE, SIZE)
    mean, deviation = torch.tensor([IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD])[..., None, None]
    example = (grey - mean) / deviation
    converted = openvino.convert_model(torch.export.export(model, (example,)), input=list(example.shape))
    network = openvino.compile_model(converted, "CPU")
    # In NumPy, so that PyTorch's threads are asleep while OpenVINO's work.
    grey, mean, deviation = grey.numpy(), mean.numpy(), deviation.numpy()
    serve(lambda: [network((grey - mean) / deviation) for _ in range(workload.batches)])


if len(sys.argv) > 1:
    infer(sys.argv[1], Workload.from_words(*sys.argv[2:]))
else:
    print(description())
