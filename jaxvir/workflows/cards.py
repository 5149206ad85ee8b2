"""Filling in a new model's card."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxvir.core import metrics
from jaxvir.core.calibration import Calibration
from jaxvir.core.card import Card, Side, TrainingData, ValidationImage
from jaxvir.core.errors import JaxvirError
from jaxvir.core.output import guesses
from jaxvir.data.dataset import Dataset
from jaxvir.data.splits import Split
from jaxvir.methods.base import Fitted, HeldOut, Job
from jaxvir.storage.cache import fingerprint
from jaxvir.verdicts.calibration import fit_calibration, with_tested_limit


def describe_data(dataset: Dataset, split: Split, groups: Sequence[str], groups_table: Path | None) -> TrainingData:
    def side(rows: np.ndarray) -> Side:
        return Side(tuple(dataset.entries[row].digest for row in rows), tuple(groups[row] for row in rows))

    inputs = [(entry.input_id, [*entry.picks, *entry.rejections]) for entry in dataset.entries]
    return TrainingData(
        name=dataset.name,
        origin=dataset.origin,
        groups_table=str(groups_table.resolve()) if groups_table else None,
        split_id=split.identity(dataset),
        inputs_id=fingerprint(inputs, split.units.tolist()),
        train=side(split.train),
        validation=side(split.validation),
        test=side(split.test),
    )


def calibrate(job: Job[Any], fitted: Fitted[Any]) -> Calibration:
    held_out = HeldOut(job.split.validation, fitted.validation)
    if fitted.out_of_fold and fitted.out_of_fold.outputs:
        held_out = fitted.out_of_fold
    answered = np.array([not (output.empty or output.unidentified) for output in held_out.outputs])
    if not answered.any():
        raise JaxvirError("The model named no particle in any held-out image. Check the picks and the pixel size.")
    logits = np.array([output.logits for output in held_out.outputs])
    novelty = np.array([output.novelty for output in held_out.outputs])
    labels = job.dataset.labels[held_out.rows]
    families_of = job.dataset.classes if job.settings.names_families else None
    calibration = fit_calibration(
        logits[answered],
        novelty[answered],
        labels[answered],
        raw=job.settings.is_paper,
        families_of=families_of,
        doubted=np.array([bool(output.doubts) for output in held_out.outputs])[answered],
    )
    return with_tested_limit(calibration, fitted.novelty_trials) if fitted.novelty_trials else calibration


def make_card(method: str, job: Job[Any], fitted: Fitted[Any], data: TrainingData) -> Card[Any, Any]:
    dataset, rows = job.dataset, job.split.validation
    images = tuple(
        ValidationImage.of(int(dataset.labels[row]), output, dataset.entries[row].input_id)
        for row, output in zip(rows, fitted.validation, strict=True)
    )
    return Card(
        method=method,
        classes=dataset.classes,
        settings=job.settings,
        learnt=fitted.learnt,
        calibration=calibrate(job, fitted),
        data=data,
        validation_scores=metrics.scores(dataset.labels[rows], guesses(fitted.validation), len(dataset.classes)),
        validation_images=images,
        history=tuple(fitted.history),
    )
