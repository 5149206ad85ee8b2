"""Exported files, run in ONNX Runtime by the manual's own code, against jaxvir's answers."""

import csv
import os
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import cv2
import jax
import numpy as np
import pytest
from conftest import as_json, jaxvir
from test_docs import blocks

from jaxvir import JaxvirError, Micrograph, export_onnx, load_models, read_micrograph
from jaxvir.backbones.catalog import architecture
from jaxvir.backbones.weights import pretrained
from jaxvir.core.arrays import prefixed
from jaxvir.export import graphs
from jaxvir.export.choosing import networks_of
from jaxvir.heads.kernel import fit_kernel_head
from jaxvir.images.simulate import SHAPES, simulate
from jaxvir.methods.doubt import WholeImageLearnt
from jaxvir.methods.finetune.head import random_head
from jaxvir.methods.finetune.predictor import FinetunePredictor
from jaxvir.methods.finetune.settings import POOLED_ONLY, WITH_TEXTURE, FinetuneLearnt, FinetuneSettings
from jaxvir.methods.frozen import backbone_arrays
from jaxvir.methods.probe.extractor import ProbeExtractor
from jaxvir.methods.probe.predictor import ProbePredictor
from jaxvir.methods.probe.settings import PhysicalScale
from jaxvir.methods.sizes import PixelSizeRange
from jaxvir.models.model import Model
from jaxvir.particles.outlining.raster import Raster
from jaxvir.workflows.predict import BUNDLED

HELPERS, WHOLE_IMAGE, PARTICLES = blocks("python", "export.md")
FIELDS = [
    Micrograph(simulate([shape] * 3, np.random.default_rng(0), 150)[0][: 110 + 10 * number], 2.0)
    for number, shape in enumerate(SHAPES)
]


@pytest.fixture(scope="module")
def manual():
    exec(HELPERS, names := {})
    return SimpleNamespace(**names)


@pytest.fixture(scope="module")
def bundled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    said = jaxvir("export", "--models", "bundled", "--output", folder / "model.onnx").stdout
    assert sorted(file.name for file in folder.glob("[!.]*")) == [
        f"model{part}.onnx" for part in (".finder", "", ".unscaled")
    ]
    assert all(str(file) in said for file in folder.glob("[!.]*")) and "outside the graph" in said
    return folder


@pytest.fixture
def micrograph(bundled, real_data, monkeypatch):
    """A real one beside the exported files, under the name that the manual gives it, with no pixel size."""
    monkeypatch.chdir(bundled)
    source = real_data / "tem_virus/context_virus_RAW/validation/Rotavirus/B3-080201_7.jpg"
    cv2.imwrite("micrograph.png", read_micrograph(source).pixels[250:1000, :750])
    return read_micrograph("micrograph.png", read_bar=False)


def test_the_manual_gets_predicts_probabilities_for_a_real_micrograph(manual, micrograph):
    exec(WHOLE_IMAGE, names := dict(vars(manual)))
    (row,) = as_json("predict", "micrograph.png")
    assert row["model"] == names["about"]["model"] == "bundled-whole-image"
    assert names["probabilities"] == pytest.approx([row[f"p_{name}"] for name in names["about"]["classes"]], abs=1e-3)


def test_the_manual_finds_and_names_the_particles_that_predict_does(manual, micrograph):
    exec(PARTICLES, names := dict(vars(manual)))
    jaxvir("predict", "micrograph.png", "--pixel-size", 1, "--particles", "found.csv")
    whole = [row for row in csv.DictReader(Path("found.csv").read_text().splitlines()) if row["at_border"] == "False"]
    assert len(whole) >= 3 and len(names["particles"]) < 2 * len(whole)
    size_ratios, same_names = [], []
    for row in whole:
        place = float(row["x"]), float(row["y"])
        x, y, diameter_nm, label = min(names["particles"], key=lambda own: np.hypot(*np.subtract(own[:2], place)))
        assert (x, y) == pytest.approx(place, abs=12)  # a cell of the map is 12 nm wide
        same_names.append(label == row["label"])
        size_ratios.append(diameter_nm / float(row["diameter_nm"]))
    assert np.mean(same_names) >= 0.75  # predict also weighs size, and the neighbours' names
    assert np.median(size_ratios) == pytest.approx(1, abs=0.1)  # predict goes on to refine each outline


def test_the_finder_and_the_namer_give_jaxvirs_own_numbers(manual, micrograph):
    micrograph, scan = replace(micrograph, pixel_size_nm=1.0), Model(BUNDLED / "bundled-scan").predictor
    (finder, finding), (namer, naming) = manual.load("model.finder.onnx"), manual.load("model.onnx")

    contrast = manual.prepare(micrograph.pixels, finding["preprocessing"], 1.0)
    np.testing.assert_allclose(contrast, Raster.of(micrograph, scan.surveyor.finder.settings).contrast, atol=1e-3)
    padded = np.pad(contrast, [(0, 256 - side) for side in contrast.shape])
    for own, right in zip(
        finder.run(None, {"images": contrast[None]}), scan.surveyor.finder.network([padded]), strict=True
    ):
        np.testing.assert_allclose(own, right, atol=1e-3, rtol=1e-4)
    assert finder.run(["rays"], {"images": np.zeros((2, 1, 1030), np.float32)})[0].shape == (2, 8, 264, 16)

    survey = scan.surveyor(micrograph)
    first_views = [views[:1] for views in survey.close_ups(micrograph, scan.describer.settings)]
    likeness = scan.namer.likeness(scan.describer.features(first_views))
    close_ups = [
        manual.prepare(micrograph.pixels, naming["preprocessing"], centre=find.points[0], diameter=2 * find.radius)
        for find in survey.finds
    ]
    probabilities, own_likeness = namer.run(None, {"images": np.stack(close_ups)})
    np.testing.assert_allclose(own_likeness, likeness, atol=1e-3)
    odds = np.exp(likeness[:, :-2] / scan.namer.settings.temperature)
    np.testing.assert_allclose(probabilities, odds / odds.sum(1, keepdims=True), atol=1e-3)


def test_a_kernel_head_loses_no_decimal_to_float32():
    head = Model(BUNDLED / "bundled-scan").predictor.namer.head
    features = head.landmarks[::100] / head.scaling.scale + head.scaling.centre
    exact = np.exp(-head.gamma * head.distances(head.scaling(features).astype(float))) @ head.dual
    np.testing.assert_allclose(head(features), exact, atol=3e-4)


def untrained(settings, learnt, predictor):
    """A model on ImageNet's weights that costs no fit, and has the bundled one's classes."""
    card = Model(BUNDLED / "bundled-whole-image", deferred=True).card
    card = replace(card, settings=settings, learnt=learnt, calibration=replace(card.calibration, temperature=0.7))
    return SimpleNamespace(card=card, predictor=predictor)


def finetune(arch, size, paper):
    """It is opened as the formats before 3 are, which knew no textures."""
    settings = FinetuneSettings(
        archs=(arch,),
        seed=0,
        paper=paper,
        size=size,
        normalisation=architecture(arch).normalisation,
        epochs=1,
        batch_size=1,
        learning_rate=1,
    )
    learnt, weights = FinetuneLearnt(head_reads=POOLED_ONLY if paper else WITH_TEXTURE), pretrained(arch)
    weights |= random_head(settings.network(learnt.head_reads), weights, size, classes=14, seed=0)
    predictor = FinetunePredictor(settings, learnt, prefixed("weights/", weights))
    model = untrained(settings, learnt, predictor)
    return model, predictor.program([predictor.prepare(field).input for field in FIELDS], len(FIELDS))[0]


def tiled_probe():
    settings = replace(
        Model(BUNDLED / "bundled-whole-image", deferred=True).card.settings,
        archs=("resnet18",),
        size=32,
        views=8,
        scale=PhysicalScale(nm_per_pixel=4, typical_extent_nm=300, served=PixelSizeRange(1, 5)),
    )
    arrays = backbone_arrays(settings.archs, None)
    extractor = ProbeExtractor(settings, arrays, describes=False)
    features = extractor.extract(list(map(extractor.prepare, FIELDS * 2)))
    head = fit_kernel_head(features, [features.shape[1]], np.arange(8) % 4, np.arange(8) // 4, 14, 0).head
    predictor = ProbePredictor(settings, WholeImageLearnt(), arrays | prefixed("head/", head.arrays()))
    outputs = predictor.infer(list(map(predictor.prepare, FIELDS)))
    return untrained(settings, WholeImageLearnt(), predictor), np.array([output.logits for output in outputs])


@pytest.fixture
def quick_compiling():
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


def test_every_backbone_gives_jaxvirs_probabilities(manual, quick_compiling):
    """The sixth, ConvNeXt, is the bundled model's. All share one conversion, since jax2onnx is slow to start."""
    cases = {
        "resnet50": finetune("resnet50", 32, paper=True),
        "efficientnetv2": finetune("efficientnetv2", 32, paper=True),
        "vit": finetune("vit", 32, paper=True),
        "deit": finetune("deit", 48, paper=False),
        "swin": finetune("swin", 40, paper=False),  # its windows are shifted and padded
        "probe": tiled_probe(),
    }
    networks = [network for model, _ in cases.values() for network in networks_of(model)]
    for name, network, graph in zip(cases, networks, graphs.converted(networks), strict=True):
        (model, logits), steps = cases[name], [step.as_json() for step in network.preprocessing]
        images = np.stack([manual.prepare(field.pixels, steps, field.pixel_size_nm) for field in FIELDS])
        session, calibration = manual.onnxruntime.InferenceSession(graph), model.card.calibration
        assert np.ptp(logits, axis=0).max() > 0.02, name  # so that a constant answer would fail
        for rows in (slice(None), slice(1)):
            probabilities, own_logits = session.run(None, {"images": images[rows]})
            np.testing.assert_allclose(probabilities, calibration.probabilities(logits[rows]), atol=1e-3, err_msg=name)
            np.testing.assert_allclose(own_logits, logits[rows] / calibration.temperature, atol=1e-3, err_msg=name)


def test_a_fitted_model_exports_from_python_and_leaves_jax_alone(
    manual, fitted, simulated, monkeypatch, quick_compiling
):
    (model,), graph_of = load_models(fitted, ["*finetune*"]), graphs.converted
    made = []
    monkeypatch.setattr(graphs, "converted", lambda networks: made or made.extend(graph_of(networks)) or made)
    (file,) = export_onnx("model.onnx", model)
    assert (file.path, file.role) == (Path("model.onnx"), "classifier") and "jax2onnx" not in sys.modules
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"

    session, about = manual.load("model.onnx")
    (row,) = as_json("predict", image := simulated / "wheel/000.tif", "--checkpoints", model.folder)
    images = manual.prepare(read_micrograph(image).pixels, about["preprocessing"])[None]
    (probabilities,), _ = session.run(None, {"images": images})
    assert probabilities == pytest.approx([row[f"p_{name}"] for name in about["classes"]], abs=1e-3)

    model.card = replace(model.card, calibration=replace(model.calibration, temperature=50))  # unlike the graph's
    with pytest.raises(JaxvirError, match="differ from jaxvir's"):
        export_onnx("wrong.onnx", model)
    assert not Path("wrong.onnx").exists()

    monkeypatch.setattr(graphs, "check_agreement", lambda network, graph: None)  # the rest is about files
    first, command = Path("model.onnx").read_bytes(), ("export", "--checkpoints", fitted, "--method", "finetune")
    jaxvir(*command, "--output", "model.onnx")  # its own file
    Path("model.onnx").write_text("someone's")
    assert "--overwrite" in jaxvir(*command, "--output", "model.onnx", code=1).stderr
    assert Path("model.onnx").read_text() == "someone's"
    jaxvir(*command, "--output", "model.onnx", "--overwrite")
    assert Path("model.onnx").read_bytes() == first


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ((), 2, "one at a time"),
        (("--method", "ecoc"), 1, "not a network"),
        (("--method", "probe"), 1, "without --moments"),
        (("--method", "finetune", "--output", "model.pt"), 2, "must end in .onnx"),
    ],
)
def test_what_cannot_be_exported_is_refused_with_the_reason(fitted, options, code, words):
    assert words in jaxvir("export", "--checkpoints", fitted, "--output", "model.onnx", *options, code=code).stderr
    assert not list(Path().iterdir())


def test_a_file_in_the_way_of_the_finder_is_kept():
    Path("model.finder.onnx").write_text("someone's")
    assert "model.finder.onnx already exists" in jaxvir("export", "--output", "model.onnx", code=1).stderr
    assert [file.read_text() for file in Path().iterdir()] == ["someone's"]


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax2onnx", None)
    assert ".[export]" in jaxvir("export", "--output", "model.onnx", code=1).stderr
