"""The program that runs jax2onnx: `python -m jaxvir.export.converter FOLDER`.

It has a process to itself, since jax2onnx replaces functions of JAX and Flax, for every thread, while it works.
"""

import gc
import logging
import pickle
import sys
from functools import partial
from pathlib import Path

import jax

from jaxvir.export.network import Network
from jaxvir.export.simplifying import simplified

REQUEST = "networks.pickle"
_OPSET = 21


def result_file(folder: Path, number: int) -> Path:
    return folder / f"{number}.onnx"


def _converted(network: Network) -> bytes:
    from jax2onnx import to_onnx
    from onnx.helper import make_tensor_value_info

    images = jax.ShapeDtypeStruct(jax.export.symbolic_shape(",".join(map(str, network.images.shape))), "float32")
    model = to_onnx(
        simplified(partial(network.function, network.weights), images),
        [images],
        model_name=network.role,
        opset=_OPSET,
        input_names=[network.images.name],
        output_names=[output.name for output in network.outputs],
    )
    # Free sizes would be named by JAX's formulas, which runtimes cannot read. They work out the inner ones themselves.
    del model.graph.value_info[:]
    for declared, output in zip(model.graph.output, network.outputs, strict=True):
        declared.CopyFrom(make_tensor_value_info(output.name, declared.type.tensor_type.elem_type, output.shape))
    return model.SerializeToString()


def main(folder: Path) -> None:
    # jax2onnx passes over the plugins that it cannot import, with a warning. Equinox's take ten seconds to load.
    sys.modules["equinox"] = None  # type: ignore[assignment]
    logging.disable(logging.WARNING)
    jax.config.update("jax_disable_most_optimizations", True)  # only constants are worked out here, each once
    gc.set_threshold(100_000)  # graphs are many small objects that stay
    for number, network in enumerate(pickle.loads((folder / REQUEST).read_bytes())):
        result_file(folder, number).write_bytes(_converted(network))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
