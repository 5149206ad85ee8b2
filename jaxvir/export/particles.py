"""Models that find particles: a finder, from a field to maps, and a namer, from close-ups to probabilities."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxvir.export import preprocessing
from jaxvir.export.network import INPUT, Function, Network, Tensor, head_scores, host_weights, reference_function
from jaxvir.export.preprocessing import ORIENT, STANDARDISE, STRETCH
from jaxvir.particles.naming.close_ups import Describer
from jaxvir.particles.naming.namer import Namer, as_likeness
from jaxvir.particles.outlining import raster
from jaxvir.particles.outlining.finder import Finder
from jaxvir.particles.outlining.grid import COARSEST_STRIDE, PIXEL_NM, RAYS, STRIDE


def _named(describe: Function, namer: Namer, weights: Any, close_ups: Array) -> tuple[Any, Any]:
    backbone, landmarks = weights
    likeness = as_likeness(head_scores(namer.head, landmarks, jnp.concatenate(describe(backbone, close_ups), -1)))
    return jax.nn.softmax(likeness[:, : len(namer.sizes)] / namer.settings.temperature), likeness


def namer_network(describer: Describer, namer: Namer) -> Network:
    close_ups, classes = describer.settings, len(namer.sizes)
    return Network(
        role="namer",
        function=partial(_named, reference_function(describer.network), namer),
        weights=(host_weights(describer.network), namer.head.landmarks),
        images=Tensor(INPUT, ("batch", close_ups.size, close_ups.size), "close-ups, after the preprocessing"),
        outputs=(
            Tensor("probabilities", ("batch", classes), "of the classes, by look alone, if it is one of them"),
            Tensor(
                "likeness",
                ("batch", classes + 2),
                "to each class, then to debris, then to a virus of no known kind: about 1 for a typical member, and 0 "
                "for nothing like one. Several views of a particle are joined by their mean",
            ),
        ),
        preprocessing=[
            STRETCH,
            preprocessing.cut_out(close_ups.diameters, close_ups.filament_nm),
            preprocessing.resize(close_ups.size),
            ORIENT,
            preprocessing.flatten(close_ups.flatten_share * close_ups.size, relative_floor=close_ups.flatten_floor),
            STANDARDISE,
        ],
        left_out=(
            "further views of filaments and of the clearest particles",
            "weighing each particle's size and its neighbours' names",
            "dropping debris, and leaving strangers unidentified",
            "the verdicts for a micrograph and a specimen",
        ),
        more_metadata={"sizes": namer.sizes, "settings": namer.settings},
    )


def _maps_of_any_size(maps: Function, weights: Any, contrast: Array) -> tuple[Array, ...]:
    """Padded with zeros to whole multiples of the coarsest stride. ONNX is given no padding of a free width."""
    padded = jnp.pad(contrast, [(0, 0), (0, COARSEST_STRIDE - 1), (0, COARSEST_STRIDE - 1)])
    _, height, width = (side // COARSEST_STRIDE * COARSEST_STRIDE for side in padded.shape)
    return maps(weights, padded[:, :height, :width])


def finder_network(finder: Finder) -> Network:
    cells = ("batch", "rows", "columns")
    return Network(
        role="finder",
        function=partial(_maps_of_any_size, reference_function(finder.network)),
        weights=host_weights(finder.network),
        images=Tensor(INPUT, ("batch", "height", "width"), "micrographs with dark stain, after the preprocessing"),
        outputs=(
            Tensor(
                "centre",
                cells,
                f"the probability that a compact particle is centred on a cell. Cells lie on every {STRIDE}th pixel "
                f"from the first, and cover the input, padded at the end to multiples of {COARSEST_STRIDE}",
            ),
            Tensor(
                "rays",
                (*cells, RAYS),
                "the distances from a cell to that particle's outline, in the input's pixels, at even angles from "
                "the x axis towards the y axis",
            ),
            Tensor("filament", cells, "the probability that a cell lies in a filament"),
            Tensor("inversion", cells, "its mean over an image is the log-odds that the stain is bright"),
        ),
        preprocessing=[
            STRETCH,
            preprocessing.rescale(PIXEL_NM),
            preprocessing.flatten(
                raster.SURROUND_NM / PIXEL_NM, coarseness=raster.SURROUND_STEP, floor=raster.LEAST_DEVIATION
            ),
        ],
        left_out=(
            "masking borders, grid bars and scale bars",
            "trying the negative of an image whose stain may be bright",
            *["matching the templates of taught classes that the network overlooks"] * bool(finder.settings.templates),
            "turning the maps into outlines and filaments, and measuring them",
        ),
        more_metadata={"stride": STRIDE, "pixel_nm": PIXEL_NM, "settings": finder.settings},
    )
