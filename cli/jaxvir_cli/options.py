"""Options that several commands share."""

import math
import os
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option


def _positive(text: Any) -> float:
    try:
        value = float(str(text).replace(",", "."))
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise BadParameter(f"'{text}' is not a number above zero.")
    return value


def _number_or_table(text: Any) -> float | str:
    if os.path.isfile(text):
        return str(text)
    try:
        return _positive(text)
    except BadParameter:
        raise BadParameter(f"'{text}' is neither a number above zero nor a table that exists.") from None


def listed(values: list[str] | None) -> list[str]:
    """The items of an option that may be repeated, or separated with commas."""
    return [item.strip() for value in values or () for item in value.split(",") if item.strip()]


_FILE: dict[str, Any] = {"exists": True, "dir_okay": False}
_NUMBER: dict[str, Any] = {"parser": _positive, "metavar": "NUMBER"}

Data = Annotated[str, Option(help="tem_virus, tem_virus/crops, or a folder, zip or CSV.", metavar="NAME|PATH")]
Checkpoints = Annotated[Path, Option(help="The folder of models.", file_okay=False, metavar="DIR")]
CheckpointsOrBundled = Annotated[
    Path | None, Option(help="The folder of models.  [default: checkpoints, else the bundled model]", metavar="DIR")
]
Base = Annotated[
    str | None, Option("--from", help="The scan to extend, in place of the bundled one.", metavar="NAME|DIR")
]
Method = Annotated[str, Option(help="finetune, probe, scan or ecoc.")]
Archs = Annotated[
    list[str] | None,
    Option("--arch", help="resnet50, efficientnetv2, convnext, vit, deit, swin or all; also resnet18/34/101/152."),
]
Seed = Annotated[int, Option(help="Decides the split, the order and the augmentation.", min=0, max=2**31 - 1)]
Json = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]
Groups = Annotated[Path | None, Option(help="A CSV of file,group: a group stays on one side.", **_FILE)]
PixelSize = Annotated[
    Any,  # a number, a path or None, but Typer takes no unions
    Option(
        help="Nanometres per pixel, for files that state none; or a table of file,pixel_size_nm.",
        parser=_number_or_table,
        metavar="NUMBER|TABLE",
    ),
]
ForcePixelSize = Annotated[
    bool, Option("--force-pixel-size", help="Use --pixel-size even for files that state their own.")
]
Models = Annotated[list[str] | None, Option(help="Model names or wildcards; repeat, or separate with commas.")]
MethodFilter = Annotated[str | None, Option(help="Only models of this method.")]
Output = Annotated[Path | None, Option(help="Write the rows to a .csv, .xlsx or .json file.", dir_okay=False)]
Report = Annotated[Path | None, Option(help="Write an HTML report into this folder.", file_okay=False, metavar="DIR")]

Paper = Annotated[bool, Option("--paper", help="Training: the hybrid paper's published recipe.")]
Epochs = Annotated[int | None, Option(help="Training: passes over the training images. A scan takes 0 too.", min=0)]
BatchSize = Annotated[int | None, Option(help="Training: images in a step, over all devices.", min=1)]
LearningRate = Annotated[float | None, Option(help="Training: AdamW's peak rate.", **_NUMBER)]
ImageSize = Annotated[int | None, Option(help="Training: the side of the network's input.", min=32, max=1024)]
Weights = Annotated[Path | None, Option(help="Training: timm's safetensors file, in place of the download.", **_FILE)]
Views = Annotated[int | None, Option(help="Probe: turns and mirrorings to average over.", min=1, max=8)]
Moments = Annotated[bool, Option("--moments", help="Probe: add the Chebyshev moments.")]
WholeImage = Annotated[
    bool, Option("--whole-image", help="Finetune and probe: ignore pixel sizes, and shrink each image whole.")
]
Features = Annotated[str | None, Option(help="ECOC: fused (the default), unpruned, resnet or moments.")]
Learner = Annotated[str | None, Option(help="ECOC: svm (the default), knn, discriminant, linear or tree.")]
Coding = Annotated[str | None, Option(help="ECOC: one-vs-one (the default) or one-vs-all.")]
Loss = Annotated[
    str | None, Option(help="ECOC: hamming (the default), binodeviance, exponential, hinge, linear or logit.")
]
