from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from parity import CHECKED, SIZES, TRAINING_SIZE, images, probe, sketch
from safetensors.numpy import load_file, save_file

from jaxvir.backbones import network, weights
from jaxvir.backbones.catalog import ARCHITECTURES, IMAGENET
from jaxvir.backbones.features import correlations_of
from jaxvir.backbones.layers import Conv, Mode
from jaxvir.compute import machine
from jaxvir.compute.operations import CpuOperations, ReferenceOperations, for_large_images, for_this_machine, winograd
from jaxvir.core.errors import JaxvirError

TIMM = np.load(Path(__file__).parent / "data/timm_references.npz")
FAST = for_this_machine("float32")
REFERENCE = ReferenceOperations("float32")


def relative_error(ours, theirs):
    return np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)


def forward(arch, backbone, x, mode):
    tensors, prefix = load_file(weights.fetch(arch)), ARCHITECTURES[arch].classifier
    built = network.build(arch, backbone)
    stages, pooled = built(x, mode)
    return stages, pooled @ tensors[f"{prefix}.weight"].T + tensors[f"{prefix}.bias"], network.batch_statistics(built)


@pytest.mark.parametrize("arch", CHECKED)
def test_every_stage_and_the_logits_match_timm(arch):
    backbone = weights.pretrained(arch)
    for size in SIZES:
        stages, logits, _ = machine.jit(lambda w, x: forward(arch, w, x, Mode(FAST)))(backbone, images(1, size))
        for i, stage in enumerate(stages):
            assert relative_error(sketch(stage), TIMM[f"{arch}/{size[0]}/stage{i}"]) < 1e-4, (size, i)
        assert relative_error(logits[0], TIMM[f"{arch}/{size[0]}/logits"]) < 1e-4, size


@pytest.mark.parametrize("arch", CHECKED[:6])
def test_gradients_and_batch_statistics_match_timm_in_training_mode(arch):
    def objective(backbone, x):
        _, logits, statistics = forward(arch, backbone, x, Mode(FAST, batch_statistics=True))
        return (logits * probe(logits.shape)).sum(), (logits, statistics)

    step = machine.jit(jax.grad(objective, has_aux=True))
    gradients, (logits, statistics) = step(weights.pretrained(arch), images(4, TRAINING_SIZE))
    assert relative_error(sketch(logits), TIMM[f"{arch}/training/logits"]) < 1e-4
    errors, stored = {}, TIMM[f"{arch}/training/values"]
    for name, expected in zip(TIMM[f"{arch}/training/names"], stored, strict=True):
        for key in weights.convert(arch, {str(name): np.zeros(1)}):
            ours = (gradients | statistics)[key]
            if key.endswith(".weight") and ours.ndim > 1:
                ours = np.moveaxis(ours, (-2, -1), (1, 0))
            if expected[0] > 1e-9:  # a bias before BatchNorm has no gradient
                errors[key] = relative_error(sketch(ours, 16), expected)
    assert len(errors) > 0.85 * len(gradients)
    # Rounding flips a few of ResNet's ReLUs, and each moves every gradient before it. It moves no statistic.
    typical, most = (5e-3, 5e-2) if arch == "resnet50" else (1e-4, 2e-4)
    assert np.median([error for key, error in errors.items() if key not in statistics]) < typical
    assert all(error < (1e-4 if key in statistics else most) for key, error in errors.items())


@pytest.mark.parametrize(
    ("shape", "size", "stride"), [((9, 12), 7, 1), ((14, 15), 3, 2), ((7, 8), 3, 2), ((2, 3), 7, 1)]
)
def test_depthwise_equals_the_native_convolution(shape, size, stride, without_a_gpu):
    x, kernel = probe((2, *shape, 5)), probe((size, size, 1, 5))

    def native(x, kernel, stride):
        layout = ("NHWC", "HWIO", "NHWC")
        return jax.lax.conv_general_dilated(
            x, kernel, (stride, stride), "SAME", dimension_numbers=layout, feature_group_count=5
        )

    ours, theirs = (
        jax.jit(jax.value_and_grad(lambda x, k, f=f: jnp.sin(f(x, k, stride)).sum(), (0, 1)))(x, kernel)
        for f in (FAST.depthwise, native)
    )
    for a, b in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True):
        np.testing.assert_allclose(a, b, atol=2e-3)


@pytest.mark.parametrize("shape", [(2, 8, 12), (1, 7, 13), (3, 10, 9)])
def test_winograd_equals_the_native_convolution(shape, without_a_gpu):
    x, kernel = probe((*shape, 5)), probe((3, 3, 5, 4)) / 7

    def native(x, kernel):
        return jax.lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))

    ours, theirs = (
        jax.jit(lambda x, k, f=f: (f(x, k), jax.grad(lambda x, k: jnp.sin(f(x, k)).sum(), (0, 1))(x, k)))(x, kernel)
        for f in (winograd.convolve, native)
    )
    for a, b in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True):
        assert relative_error(a, b) < 1e-5


@pytest.mark.parametrize("operations", [CpuOperations, ReferenceOperations])
@pytest.mark.parametrize("seed", range(20))
def test_every_form_of_convolution_and_its_gradients_equal_the_native_one(seed, operations):
    rng, dtype, grey = np.random.default_rng(seed), ("float32", "bfloat16")[seed % 2], seed % 4 < 2
    size, stride, same = [(7, 2, False), (3, 2, True), (3, 1, False), (4, 4, False), (3, 2, False)][seed // 4]
    shape, channels = (rng.integers(1, 4), *rng.integers(8, 20, 2)), 3 if grey else rng.choice([5, 16])
    x = rng.random(shape if grey else (*shape, channels), np.float32)
    kernel = probe((size, size, channels, 9)) / (size * channels)

    def own(x, kernel):
        layer = Conv(channels, 9, size, stride, same=same)
        layer.weight.set_value(kernel)
        return layer(network.to_input(x, IMAGENET) if grey else x, Mode(operations(dtype)))

    def native(x, kernel):
        x = (x[..., None] - np.array(IMAGENET[0])) / np.array(IMAGENET[1]) if grey else x
        padding = "SAME" if same else "VALID" if size == stride else [(size // 2, size // 2)] * 2
        layout = ("NHWC", "HWIO", "NHWC")
        return jax.lax.conv_general_dilated(x, kernel, (stride, stride), padding, dimension_numbers=layout)

    ours, theirs = (
        machine.jit(lambda x, k, f=f: (f(x, k), jax.grad(lambda x, k: jnp.sin(f(x, k)).sum(), (0, 1))(x, k)))(x, kernel)
        for f in (own, native)
    )
    for a, b in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True):
        assert relative_error(a, b) < (1e-5 if grey or dtype == "float32" else 1e-2)


@pytest.mark.parametrize("side", [40, 176])
def test_a_large_image_is_convolved_as_by_the_reference(side, without_a_gpu):
    x, kernel = probe((1, side, side + 2, 64)), probe((3, 3, 64, 64)) / 24
    ours, theirs = (machine.jit(kind.convolve)(x, kernel) for kind in (for_large_images("bfloat16"), REFERENCE))
    assert relative_error(ours, theirs) < 1e-5


@pytest.mark.parametrize("seed", range(16))
def test_bfloat16_products_and_their_gradients_match_numpy_at_any_shape(seed, without_a_gpu):
    rng, by_rows = np.random.default_rng(seed), bool(seed % 2)
    stack = [(), (1,), (3,), (2, 3)][seed // 2 % 4]
    m, k, n = rng.choice([8, 9, 49, 200] if seed < 8 else [1, 2, 8, 49], 3)
    left, right, pull = (rng.normal(size=(*stack, *shape)).astype("f") for shape in ((m, k), (k, n), (m, n)))

    matmul = CpuOperations("bfloat16").matmul

    def both_ways(left, right, pull):
        # The transpositions round it are what XLA would fold into the product, and then fail on.
        result, back = jax.vjp(lambda a, b: matmul(a.mT, b.mT if by_rows else b, by_rows).mT, left, right)
        return result, *back(pull)

    ours = machine.jit(both_ways)(left.mT, right, pull.mT)
    for a, b in zip(ours, ((left @ right).mT, right @ pull.mT, left.mT @ pull), strict=True):
        assert relative_error(a, b) < (1e-5 if min(m, k, n) < 8 else 6e-3)


@pytest.mark.parametrize("arch", ["convnext", "deit"])
def test_bfloat16_products_stay_close_to_float32(arch):
    backbone, x = weights.pretrained(arch), images(2, (64, 64))
    low, full = (
        machine.jit(lambda w, x, dtype=dtype: network.build(arch, w)(x, Mode(for_this_machine(dtype)))[1])(backbone, x)
        for dtype in ("bfloat16", "float32")
    )
    assert 0 < relative_error(low, full) < 0.03


def test_stochastic_depth_drops_whole_images_without_bias_and_anew_for_each_block():
    mode, branch = Mode(FAST, jax.random.key(0), 0.5), jnp.ones((4000, 3))
    first, second = mode.residual(0, branch, 0.5), mode.residual(0, branch, 0.5)
    np.testing.assert_allclose(np.unique(first), [0, 4 / 3], rtol=1e-6)
    assert (first == first[:, :1]).all()
    assert abs(first.mean() - 1) < 0.03
    assert (first != second).any()
    assert (Mode(FAST, None, 0.5).residual(0, branch, 1.0) == 1).all()


def test_a_local_file_with_wrong_keys_is_refused_with_both_lists(tmp_path):
    tensors = load_file(weights.fetch("resnet18"))
    tensors["stray.weight"] = tensors.pop("layer2.0.conv1.weight")
    save_file(tensors, tmp_path / "local.safetensors")
    with pytest.raises(JaxvirError, match=r"1 missing: layer2\.0\.conv1\.weight.*1 extra: stray\.weight"):
        network.build("resnet18", weights.pretrained("resnet18", tmp_path / "local.safetensors"))


@pytest.mark.parametrize(("arch", "millions"), [("resnet101", 42.50), ("resnet152", 58.14)])
def test_deep_resnets_have_the_published_number_of_parameters(arch, millions):
    slots = network._variables(network._empty(arch))
    assert round(sum(np.prod(slots[name].shape) for name in network.parameter_names(arch)) / 1e6, 2) == millions


def blank_weights(arch):
    slots = network._variables(network._empty(arch))
    return {name: jax.ShapeDtypeStruct(slot.shape, jnp.float32) for name, slot in slots.items()}


def blank_images(*shape):
    return jax.ShapeDtypeStruct(shape, jnp.float32)


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_every_backbone_honours_the_interface(arch):
    def ask(backbone, grey):
        built, mode, x = network.build(arch, backbone), Mode(REFERENCE), network.to_input(grey, IMAGENET)
        stages = built.stages(x, mode)
        return stages, built.pool(stages[-1], mode), built(x, mode)

    stages, pooled, called = jax.eval_shape(ask, blank_weights(arch), blank_images(2, 64, 96))
    assert called == (stages, pooled)
    strides = [16] * 4 if arch in ("vit", "deit") else [4, 8, 16, 32]
    assert [stage.shape[:-1] for stage in stages] == [(2, 64 // stride, 96 // stride) for stride in strides]
    assert pooled.shape[:-1] == (2,)
    assert {array.dtype for array in (*stages, pooled)} == {np.dtype("float32")}


@pytest.mark.parametrize(
    ("arch", "first", "last"),
    [
        ("resnet18", "conv1.weight", "layer4.1.bn2.bias"),
        ("efficientnetv2", "conv_stem.weight", "bn2.bias"),
        ("convnext", "stem.0.weight", "norm.bias"),
        ("deit", "patch_embed.weight", "norm.bias"),
        ("swin", "patch_embed.weight", "norm.bias"),
    ],
)
def test_parameters_are_listed_from_the_image_onwards(arch, first, last):
    names = network.parameter_names(arch)
    assert (names[0], names[-1]) == (first, last)


def with_gradients(function, *arrays):
    """The result, and the gradients of a fixed random mix of it."""

    def both_ways(*arrays):
        result, back = jax.vjp(function, *arrays)
        return result, *back(probe(result.shape))

    return machine.jit(both_ways)(*arrays)


# name: the call, the shapes of its arrays, and whether bfloat16 rounds it
CALLS = {
    "product": (lambda o, x, w: o.product(x, w), [(2, 5, 24), (24, 16)], True),
    "matmul": (lambda o, a, b: o.matmul(a, b), [(2, 3, 9, 16), (2, 3, 16, 12)], True),
    "matmul by rows": (lambda o, a, b: o.matmul(a, b, by_rows=True), [(2, 3, 9, 16), (2, 3, 12, 16)], True),
    "strided 1 x 1": (lambda o, x, w: o.convolve(x, w, 2), [(2, 9, 8, 16), (1, 1, 16, 8)], True),
    "patches": (lambda o, x, w: o.convolve(x, w, 2, same=True), [(2, 9, 8, 16), (2, 2, 16, 8)], True),
    "Winograd": (lambda o, x, w: o.convolve(x, w), [(2, 9, 8, 16), (3, 3, 16, 8)], True),
    "kernel over image": (lambda o, x, w: o.convolve(x, w), [(2, 2, 2, 16), (3, 3, 16, 8)], True),
    "depthwise": (lambda o, x, w: o.depthwise(x, w, 2), [(2, 9, 8, 5), (3, 3, 1, 5)], False),
    "gram": (lambda o, x: o.gram(x), [(3, 20, 12)], False),
    "lookup": (lambda o, table: o.lookup(table, np.array([[0, 3], [3, 6]])), [(7, 3)], False),
}


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("name", CALLS)
def test_the_two_sets_agree_on_each_operation_and_its_gradients(name, dtype):
    call, shapes, rounded = CALLS[name]
    rng = np.random.default_rng(0)
    arrays = [rng.standard_normal(shape, np.float32) for shape in shapes]
    fast, plain = (with_gradients(partial(call, kind(dtype)), *arrays) for kind in (CpuOperations, ReferenceOperations))
    for ours, theirs in zip(fast, plain, strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        assert relative_error(ours, theirs) < (1e-2 if rounded and dtype == "bfloat16" else 1e-5)


@pytest.mark.parametrize(("dtype", "forwards", "backwards"), [("float32", 1e-4, 1e-3), ("bfloat16", 0.03, 0.2)])
@pytest.mark.parametrize(("arch", "stage"), [("resnet18", 1), ("convnext", 0), ("swin", 0)])
def test_the_two_sets_agree_through_a_network_and_back(arch, stage, dtype, forwards, backwards):
    """Later stages repeat these layers, and would only take longer to compile."""
    backbone, grey = weights.pretrained(arch), 0.5 + 0.2 * images(2, (64, 64))[..., 0]

    def run(operations, backbone):
        return network.build(arch, backbone).stages(network.to_input(grey, IMAGENET), Mode(operations))[stage]

    (fast, of_fast), (plain, of_plain) = (
        with_gradients(partial(run, kind(dtype)), backbone) for kind in (CpuOperations, ReferenceOperations)
    )
    assert relative_error(fast, plain) < forwards
    reached = [name for name in network.parameter_names(arch) if np.any(of_plain[name])]
    assert len(reached) > 20
    assert np.median([relative_error(of_fast[name], of_plain[name]) for name in reached]) < backwards


@pytest.mark.parametrize("arch", CHECKED[:6])
def test_a_gpu_agrees_with_the_processor_through_a_network_and_back(arch, with_a_gpu):
    def both_ways(operations, backbone, grey):
        def run(backbone):
            return network.build(arch, backbone)(network.to_input(grey, IMAGENET), Mode(operations))[1]

        pooled, back = jax.vjp(run, backbone)
        return pooled, *back(probe(pooled.shape))

    arrays = weights.pretrained(arch), 0.5 + 0.2 * images(2, (64, 64))[..., 0]
    on_processor = jax.device_put(arrays, jax.devices("cpu")[0])
    expected, of_expected = jax.device_get(jax.jit(partial(both_ways, REFERENCE))(*on_processor))
    reached = [name for name in network.parameter_names(arch) if np.any(of_expected[name])]
    for dtype, forwards, backwards in (("float32", 1e-4, 1e-3), ("bfloat16", 0.05, 0.3)):
        pooled, of_pooled = jax.device_get(machine.jit(partial(both_ways, for_this_machine(dtype)))(*arrays))
        assert relative_error(pooled, expected) < forwards, dtype
        assert np.median([relative_error(of_pooled[name], of_expected[name]) for name in reached]) < backwards, dtype


def lowered_for_cuda(function, *shapes):
    return jax.export.export(jax.jit(function), platforms=["cuda"])(*shapes).mlir_module()


def calls(text, *names):
    return [line for line in text.splitlines() if any(f"stablehlo.{name}" in line for name in names)]


def test_on_the_reference_set_resnet18_is_its_twenty_convolutions():
    def run(backbone, x):
        return network.build("resnet18", backbone)(x, Mode(REFERENCE))

    text = lowered_for_cuda(run, blank_weights("resnet18"), blank_images(4, 224, 224, 3))
    assert len(calls(text, "convolution")) == 20
    assert not calls(text, "dot_general", "optimization_barrier", "custom_call")


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("arch", ["resnet18", "efficientnetv2", "convnext", "deit", "swin"])
def test_a_training_step_lowers_for_cuda_plainly_and_never_in_tf32(arch, dtype):
    operations = ReferenceOperations(dtype)

    def objective(backbone, grey):
        stages, pooled = network.build(arch, backbone)(network.to_input(grey, IMAGENET), Mode(operations))
        return pooled.sum() + correlations_of(stages[0], operations).sum()

    text = lowered_for_cuda(jax.grad(objective), blank_weights(arch), blank_images(2, 64, 64))
    assert not calls(text, "optimization_barrier", "custom_call")
    assert all("unique_indices = true" in line for line in calls(text, 'scatter"'))
    products = calls(text, "dot_general", "convolution")
    rounded = [line for line in products if "xf32>" not in line]
    exact = [line for line in products if "xbf16>" not in line and line.count("HIGHEST") == 2]
    assert len(rounded) + len(exact) == len(products) > 50
    assert len(rounded) > len(exact) if dtype == "bfloat16" else not rounded
