"""A training step of real models, plain and watched: `python -m benchmarks.watch`.

It downloads distilgpt2 and ResNet-50 from Hugging Face.
"""

import copy
import warnings
from time import perf_counter

import numpy as np
import torch
import torchlens
from skimage import data
from transformers import AutoModelForCausalLM, AutoModelForImageClassification, AutoTokenizer

import ndviz as nv
from benchmarks.timing import print_table

TURNS = 5
TEXT = "The quick brown fox jumps over the lazy dog, and then it runs into the woods. "


def language():
    tokens = AutoTokenizer.from_pretrained("distilbert/distilgpt2")(TEXT * 9, return_tensors="pt")
    ids = tokens.input_ids[:, :128]
    model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    return model, {"input_ids": ids, "labels": ids}


def vision():
    photos = [
        photo()[:224, 100:324] for photo in (data.astronaut, data.chelsea, data.coffee, data.rocket)
    ]
    pixels = torch.tensor(np.stack(photos).transpose(0, 3, 1, 2) / 64 - 2, dtype=torch.float32)
    model = AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    return model, {"pixel_values": pixels.contiguous(), "labels": torch.arange(4)}


class Loss(torch.nn.Module):
    def __init__(self, model, names):
        super().__init__()
        self.model, self.names = model, names

    def forward(self, data, labels):
        return self.model(**dict(zip(self.names, (data, labels), strict=True))).loss


def timings(model, inputs):
    """The best of a few turns each. TorchLens gets a copy, since it changes a model."""
    twin = copy.deepcopy(model.train())

    def plain():
        model(**inputs).loss.backward()

    def anomaly():
        with torch.autograd.detect_anomaly():
            plain()

    def lens():
        options = torchlens.options.CaptureOptions(backward_ready=True, save_grads=True)
        log = torchlens.trace(Loss(twin, list(inputs)), list(inputs.values()), capture=options)
        log.log_backward(log[log.output_layers[0]].out)

    ways = {"plain": plain, "watch": lambda: nv.watch(plain), "anomaly": anomaly}
    best = {}
    for group, turns in ((ways, TURNS), ({"lens": lens}, 2)):  # It wraps PyTorch for good.
        for name, way in list(group.items()) * turns:
            model.zero_grad()
            start = perf_counter()
            way()
            best[name] = min(best.get(name, np.inf), perf_counter() - start)
    torchlens.backends.torch.wrappers.unwrap_torch()
    return [1000 * best["plain"], *(f"{best[name] / best['plain']:.2f}" for name in list(best)[1:])]


def long_run():
    def steps(x):
        for _ in range(50_000):
            x = (x * 1.0001).abs()
        return x

    start = perf_counter()
    run = nv.watch(steps, torch.ones(8))
    middle, size = perf_counter(), len(run._repr_html_().encode()) + len(repr(run).encode())
    row = [len(run.steps), middle - start, perf_counter() - middle, size / 1000]
    print_table(["steps", "watched, s", "drawn, s", "kB"], [row])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    long_run()
    models = {"distilgpt2, 128 tokens": language, "ResNet-50, 4 photographs": vision}
    rows = [[name, *timings(*load())] for name, load in models.items()]
    print_table(["forward and backward", "plain, ms", "watch", "detect_anomaly", "TorchLens"], rows)
