"""Write tests/data/timm_references.npz: what timm computes with the real weights.

Run it where torch and timm are installed: python scripts/make_timm_references.py
"""

import sys
from pathlib import Path

import numpy as np
import timm
import torch

ROOT = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(ROOT), str(ROOT / "tests")]

from parity import CHECKED, SIZES, TRAINING_SIZE, images, probe, sketch  # noqa: E402

from jaxvir.backbones.catalog import ARCHITECTURES  # noqa: E402


def create(arch: str, size: tuple[int, int]) -> torch.nn.Module:
    spec = ARCHITECTURES[arch]
    options = {"vit": {"dynamic_img_size": True}, "deit": {"dynamic_img_size": True}, "swin": {"drop_path_rate": 0}}
    model = timm.create_model(f"hf-hub:timm/{spec.timm_name}@{spec.revision}", pretrained=True, **options.get(arch, {}))
    if arch == "swin":
        attentions = [module for module in model.modules() if hasattr(module, "relative_position_bias_table")]
        tables = [attention.relative_position_bias_table.data.reshape(13, 13, -1) for attention in attentions]
        model.set_input_size(size, window_size=(7, 7))
        # For a window under 7, timm stretches the table of offsets. We keep each offset's own learnt bias.
        for attention, table in zip(attentions, tables, strict=True):
            rows, columns = attention.window_size
            attention.relative_position_bias_table.data = table[7 - rows : 6 + rows, 7 - columns : 6 + columns].flatten(
                0, 1
            )
    return model.double()  # so that the reference's own rounding does not count against the port


def stages(arch: str, model: torch.nn.Module, x: torch.Tensor) -> list[torch.Tensor]:
    indices = [2, 5, 8, 11] if arch in ("vit", "deit") else 4
    return [m.permute(0, 2, 3, 1) for m in model.forward_intermediates(x, indices=indices, intermediates_only=True)]


def references(arch: str) -> dict[str, np.ndarray]:
    found = {}
    for size in SIZES:
        model, x = create(arch, size).eval(), torch.tensor(images(1, size)).double().permute(0, 3, 1, 2)
        with torch.no_grad():
            found |= {f"{size[0]}/stage{i}": sketch(m.numpy()) for i, m in enumerate(stages(arch, model, x))}
            found[f"{size[0]}/logits"] = model(x).numpy()[0].astype(np.float32)
    model = create(arch, TRAINING_SIZE).train()
    logits = model(torch.tensor(images(4, TRAINING_SIZE)).double().permute(0, 3, 1, 2))
    (logits * torch.tensor(probe(logits.shape))).sum().backward()
    found["training/logits"] = sketch(logits.detach().numpy())
    tensors = {name: p.grad for name, p in model.named_parameters()}
    for name in [name for name in tensors if name.endswith("bias_table")]:  # back to the full table that we keep
        side = round(len(tensors[name]) ** 0.5)
        tensors[name] = torch.nn.functional.pad(tensors[name].reshape(side, side, -1), (0, 0, *[(13 - side) // 2] * 4))
    tensors |= {name: b for name, b in model.named_buffers() if "running" in name}
    found["training/names"] = np.array(list(tensors))
    found["training/values"] = np.stack([sketch(value.numpy(), 16) for value in tensors.values()])
    return {f"{arch}/{name}": value for name, value in found.items()}


if __name__ == "__main__":
    everything = {name: value for arch in CHECKED for name, value in references(arch).items()}
    np.savez_compressed(ROOT / "tests/data/timm_references.npz", **everything)
