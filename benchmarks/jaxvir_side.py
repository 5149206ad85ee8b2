"""Inference and training, as the commands run them. Usage: jaxvir_side.py ARCH RECIPE infer|train BATCH IMAGES"""

import itertools
import sys

import jaxvir

jaxvir.keep_freed_memory()  # as the command does, and before any thread starts

import numpy as np

from jaxvir.backbones.catalog import IMAGENET
from jaxvir.backbones.weights import pretrained
from jaxvir.core.parallel import chunks, in_parallel
from jaxvir.methods.finetune.head import random_head
from jaxvir.methods.finetune.optimising import make_batches, make_trainer
from jaxvir.methods.finetune.predictor import classifier
from jaxvir.methods.finetune.settings import POOLED_ONLY, WITH_TEXTURE, FinetuneSettings
from jaxvir.training.loop import Plan
from worker import CLASSES, SIZE, Workload, serve

arch, recipe, *words = sys.argv[1:]
workload = Workload.from_words(*words)
settings = FinetuneSettings(
    archs=(arch,),
    seed=0,
    paper=recipe == "paper",
    size=SIZE,
    normalisation=IMAGENET,
    epochs=15,
    batch_size=workload.batch,
    learning_rate=1e-4,
)
# Either recipe learns under a head on the pooled vector.
network = settings.network(POOLED_ONLY if settings.paper or workload.work == "train" else WITH_TEXTURE)
images = np.random.default_rng(0).random((workload.images, SIZE, SIZE), np.float32)
weights = pretrained(arch)
weights |= random_head(network, weights, SIZE, CLASSES, settings.seed)
if workload.work == "infer":
    program, parts = classifier(network, weights), chunks(images, workload.batch)
    del weights
    serve(lambda: list(in_parallel(lambda part: program(part, workload.batch), parts)))
else:
    plan = Plan(settings.epochs, 27, workload.batch)
    trainer = make_trainer(settings, network, weights, np.ones(CLASSES, np.float32), plan)
    batches, steps = make_batches(settings, images, np.arange(len(images)) % CLASSES)(0), itertools.count()
    del weights
    serve(lambda: [trainer.step(next(batches), next(steps)) for _ in range(workload.batches)])
