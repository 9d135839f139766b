"""A training step of real models, plain and watched: `python -m benchmarks.watch`.

It downloads distilgpt2 and ResNet-50 from Hugging Face.
"""

import warnings
from time import perf_counter

import numpy as np
import torch
from skimage import data
from transformers import (
    AutoModelForCausalLM,
    AutoModelForImageClassification,
    AutoTokenizer,
    GPT2Config,
    GPT2LMHeadModel,
)

import ndviz as nv
from benchmarks.timing import print_table

TURNS = 11
TEXT = "The quick brown fox jumps over the lazy dog, and then it runs into the woods. "


def language():
    tokens = AutoTokenizer.from_pretrained("distilbert/distilgpt2")(TEXT * 9, return_tensors="pt")
    ids = tokens.input_ids[:, :128]
    model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2", use_kernels=False)
    return model, {"input_ids": ids, "labels": ids}


def small_language():
    """Its operations are short, so the fixed cost of watching each one counts for more."""
    torch.manual_seed(0)
    model = GPT2LMHeadModel(GPT2Config(n_layer=6, n_embd=384, n_head=6))
    ids = torch.randint(model.config.vocab_size, (1, 128))
    return model, {"input_ids": ids, "labels": ids}


def vision():
    photos = [
        photo()[:224, 100:324] for photo in (data.astronaut, data.chelsea, data.coffee, data.rocket)
    ]
    pixels = torch.tensor(np.stack(photos).transpose(0, 3, 1, 2) / 64 - 2, dtype=torch.float32)
    model = AutoModelForImageClassification.from_pretrained(
        "microsoft/resnet-50", use_kernels=False
    )
    return model, {"pixel_values": pixels.contiguous(), "labels": torch.arange(4)}


def timings(model, inputs):
    """The three ways take turns. Each ratio is given for the best turns, and for the medians."""
    model.train()

    def plain():
        model(**inputs).loss.backward()

    def anomaly():
        with torch.autograd.detect_anomaly():
            plain()

    ways = [plain, lambda: nv.watch(plain), anomaly]
    times = [[] for _ in ways]
    for _ in range(TURNS):
        for way, own in zip(ways, times, strict=True):
            model.zero_grad()
            start = perf_counter()
            way()
            own.append(perf_counter() - start)
    unwatched, *others = times
    ratios = [
        f"{min(own) / min(unwatched):.2f} ({np.median(own) / np.median(unwatched):.2f})"
        for own in others
    ]
    return [1000 * min(unwatched), *ratios]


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
    models = {
        "distilgpt2, 128 tokens": language,
        "ResNet-50, 4 photographs": vision,
        "GPT-2 of 6 layers and width 384, 128 tokens": small_language,
    }
    rows = [[name, *timings(*load())] for name, load in models.items()]
    print_table(["forward and backward", "plain, ms", "watch", "detect_anomaly"], rows)
