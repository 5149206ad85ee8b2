"""Count the answers of `predict` that bfloat16 changes, in each laboratory's micrographs.

    python benchmarks/precision.py DATA [OPTIONS OF PREDICT]

A processor without bfloat16 rounds the same operands, only slowly, so this runs anywhere.
"""

import json
import sys
from pathlib import Path

from run import JAXVIR, header, launch, line


def answers(arguments: list[object], precision: str) -> list[dict]:
    process = launch([JAXVIR, "predict", *arguments, "--json"], {"JAXVIR_PRECISION": precision})
    return json.loads(process.communicate()[0])


def main(data: Path, options: list[str]) -> None:
    laboratories = {
        "TEM virus copy": [data / "tem_virus" / "context_virus_RAW"],
        "VISN": [data / "visn", "--pixel-size", data / "visn" / "images.csv"],
    }
    header("", "Micrographs", "Labels changed", "Statuses changed")
    for name, images in laboratories.items():
        exact, rounded = (answers([*images, *options], precision) for precision in ("float32", "bfloat16"))
        pairs = list(zip(exact, rounded, strict=True))
        line(
            name,
            len(pairs),
            *(sum(one[field] != other[field] for one, other in pairs) for field in ("label", "status")),
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
