"""PNG and JPEG, which state no pixel size."""

from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image

from jaxvir.images.micrograph import Micrograph, check_size, to_grey

Image.MAX_IMAGE_PIXELS = None  # check_size is the limit


def read(path: Path) -> Micrograph:
    with Image.open(path, formats=("PNG", "JPEG")) as image:
        check_size(image.height, image.width)
        if image.format == "PNG":
            # Pillow keeps only 8 bits of a 16-bit colour PNG.
            pixels = imagecodecs.png_decode(path.read_bytes())
            return Micrograph(to_grey(pixels), frames=getattr(image, "n_frames", 1))
        return Micrograph(to_grey(np.asarray(image if image.mode == "L" else image.convert("RGB"))))
