"""Trained models in a narrow type, against themselves in a wider one. It needs `transformers`."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import skimage.data
import skimage.transform
import torch
import transformers

from benchmarks.ports.case import DTYPES, Case

TEXT = "The committee met on Tuesday to discuss the new bridge, which will cost four million."
OTHER_TEXT = "She poured the tea, opened the letter, and read it twice before she said a word."


def text(name, sentence=TEXT):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    return {"input_ids": tokenizer(sentence, return_tensors="pt").input_ids}


def other_text(name):
    return text(name, OTHER_TEXT)


def text_pair(name, sentence=TEXT):
    ids = text(name, sentence)["input_ids"]
    return {"input_ids": ids, "decoder_input_ids": torch.nn.functional.pad(ids[:, :7], (1, 0))}


def other_text_pair(name):
    return text_pair(name, OTHER_TEXT)


def photograph(name, side=112, picture=skimage.data.chelsea):
    pixels = skimage.transform.resize(picture(), (side, side))
    normalised = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return {"pixel_values": torch.tensor(normalised).permute(2, 0, 1)[None]}


def other_photograph(name):
    return photograph(name, 224, skimage.data.coffee)


def chirp(name):
    time = np.arange(16_000) / 16_000
    sound = np.sin(2 * np.pi * (200 + 300 * time) * time) * np.hanning(time.size)
    extractor = transformers.AutoFeatureExtractor.from_pretrained(name)
    inputs = dict(extractor(sound, sampling_rate=16_000, return_tensors="pt"))
    if "whisper" in name:
        inputs["decoder_input_ids"] = torch.tensor([[50258, 50259, 50359, 50363]])
    return inputs


@dataclass(frozen=True)
class Model:
    name: str
    loader: str
    make_inputs: object
    projection: str | None = None
    """The layer that reads the attention heads of a middle block. Mistakes are planted there."""


MODELS = {
    "distilgpt2": Model(
        "distilbert/distilgpt2", "AutoModelForCausalLM", text, "transformer.h.2.attn.c_proj"
    ),
    "MiniLM": Model(
        "sentence-transformers/all-MiniLM-L6-v2",
        "AutoModel",
        text,
        "encoder.layer.2.attention.output.dense",
    ),
    "DistilBERT": Model(
        "distilbert/distilbert-base-uncased",
        "AutoModel",
        text,
        "transformer.layer.2.attention.out_lin",
    ),
    "T5-small": Model(
        "google-t5/t5-small",
        "AutoModelForSeq2SeqLM",
        text_pair,
        "encoder.block.2.layer.0.SelfAttention.o",
    ),
    "DINOv2-small": Model(
        "facebook/dinov2-small", "AutoModel", photograph, "encoder.layer.5.attention.o_proj"
    ),
    "ResNet-50": Model("microsoft/resnet-50", "AutoModelForImageClassification", photograph),
    "Whisper-tiny": Model("openai/whisper-tiny", "AutoModelForSpeechSeq2Seq", chirp),
}
FRESH_MODELS = {
    "GPT-2": Model(
        "openai-community/gpt2", "AutoModelForCausalLM", other_text, "transformer.h.4.attn.c_proj"
    ),
    "BERT": Model(
        "google-bert/bert-base-cased",
        "AutoModel",
        other_text,
        "encoder.layer.7.attention.output.dense",
    ),
    "RoBERTa": Model(
        "FacebookAI/roberta-base", "AutoModel", other_text, "encoder.layer.3.attention.output.dense"
    ),
    "E5-small": Model(
        "intfloat/e5-small-v2", "AutoModel", other_text, "encoder.layer.9.attention.output.dense"
    ),
    "Flan-T5-small": Model(
        "google/flan-t5-small",
        "AutoModelForSeq2SeqLM",
        other_text_pair,
        "encoder.block.4.layer.0.SelfAttention.o",
    ),
    "ViT": Model(
        "google/vit-base-patch16-224", "AutoModelForImageClassification", other_photograph
    ),
}


def lose_a_head(module, inputs, head=0):
    heads = inputs[0].clone()
    heads[..., 64 * head : 64 * (head + 1)] = 0
    return (heads,)


def lose_the_attention(module, inputs):
    return (torch.zeros_like(inputs[0]),)


def shift_the_tokens(module, inputs):
    return (inputs[0].roll(1, dims=1),)


MISTAKES = {
    "64 features of one attention layer zeroed": lose_a_head,
    "one attention layer zeroed": lose_the_attention,
    "one attention layer shifted by a token": shift_the_tokens,
}


@torch.no_grad()
def output_of(network, inputs):
    cast = {key: x.to(network.dtype) if x.is_floating_point() else x for key, x in inputs.items()}
    return network(**cast)[0]


def load(model, dtype):
    """With PyTorch's own operators, since kernels from the hub would round in other ways."""
    loader = getattr(transformers, model.loader)
    return loader.from_pretrained(model.name, dtype=getattr(torch, dtype), use_kernels=False).eval()


def cases(label, model):
    inputs = model.make_inputs(model.name)
    in_float32 = output_of(load(model, "float32"), inputs)
    in_float64 = output_of(load(model, "float64"), inputs)
    for dtype in DTYPES:
        narrow = load(model, dtype)
        mistakes = {}
        if model.projection:
            layer = narrow.get_submodule(model.projection)
            for mistake, hook in MISTAKES.items():
                with layer.register_forward_pre_hook(hook):
                    mistakes[mistake] = output_of(narrow, inputs)
        expected = in_float64 if dtype == "float32" else in_float32
        yield Case(label, dtype, expected, output_of(narrow, inputs), mistakes)


def every_head():
    """One case, whose mistakes are the loss of each of the 72 attention heads of distilgpt2."""
    model = MODELS["distilgpt2"]
    inputs = text(model.name, "The quick brown fox jumps over the lazy dog.")
    narrow = load(model, "bfloat16")
    mistakes = {}
    for number, block in enumerate(narrow.transformer.h):
        for head in range(narrow.config.n_head):
            with block.attn.c_proj.register_forward_pre_hook(partial(lose_a_head, head=head)):
                mistakes[f"head {head} of block {number}"] = output_of(narrow, inputs)
    expected = output_of(load(model, "float32"), inputs)
    return [Case("distilgpt2", "bfloat16", expected, output_of(narrow, inputs), mistakes)]
