"""Inputs and summaries shared by the parity tests and the script that records timm's side."""

import numpy as np

CHECKED = ("resnet50", "efficientnetv2", "convnext", "vit", "deit", "swin", "resnet18", "resnet34")
SIZES = ((224, 224), (160, 272))  # the second needs padded windows in Swin and new positions in ViT
TRAINING_SIZE = (96, 96)


def images(count, size):
    rng = np.random.default_rng(0)
    rows, columns = np.indices(size)[..., None]
    waves = [np.sin(rows / rng.uniform(3, 20, 3)) * np.cos(columns / rng.uniform(3, 20, 3)) for _ in range(count)]
    return (np.stack(waves) + 0.3 * rng.standard_normal((count, *size, 3))).astype(np.float32)


def probe(shape):
    return np.random.default_rng(1).standard_normal(tuple(shape)).astype(np.float32)


def sketch(array, count=256):
    """The root mean square of all values, then `count` values from fixed random places."""
    flat = np.asarray(array, np.float64).ravel()
    picked = flat[np.random.default_rng(2).integers(len(flat), size=count)]
    return np.concatenate([[np.sqrt(np.mean(flat**2))], picked]).astype(np.float32)
