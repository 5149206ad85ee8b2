"""What differs between microscopes, stains and days, applied at random so that a model cannot lean on it."""

import cv2
import numpy as np


def random_turn(rng: np.random.Generator) -> np.ndarray:
    """Any rotation or mirroring, with the few percent by which calibrations differ."""
    angle = rng.uniform(0, 2 * np.pi)
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    return rotation * [1, rng.choice([-1, 1])] * np.exp(rng.uniform(-0.08, 0.08))


def distort(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Contrast curve, focus, grain, uneven stain and compression, for an image of about unit deviation."""
    bend = rng.choice([-1, 1]) * rng.uniform(0.01, 0.4)
    image = (np.expm1(bend * image.clip(-4, 4)) / bend).astype(np.float32)
    blurred = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.7, 1.8))
    image = blurred + (image - blurred) * float(rng.choice([0, 0.5, 1, 1.8]))
    grain = cv2.GaussianBlur(rng.standard_normal(image.shape, np.float32), (0, 0), rng.uniform(0.3, 0.9))
    stain = cv2.resize(rng.normal(0, 0.3, (3, 3)).astype(np.float32), image.shape[::-1], interpolation=cv2.INTER_CUBIC)
    image = image + image.std() * (grain / grain.std() * rng.uniform(0, 0.45) + stain)
    if rng.random() < 0.2:
        levels = (image * 16 + 128).clip(0, 255).astype(np.uint8)
        packed = cv2.imencode(".jpg", levels, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 95))])[1]
        image = (np.asarray(cv2.imdecode(packed, cv2.IMREAD_GRAYSCALE), np.float32) - 128) / 16
    return image
