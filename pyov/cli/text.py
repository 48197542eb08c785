"""Sentences as a model's inputs."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..bench.engines import Array
from . import models
from .console import Mistake, count, explained, extra, note

TOKENIZER = "tokenizer.json"

# The inputs that a tokenizer fills, and the fields of an encoding that fill them.
_FIELDS = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("text").add_argument
    add("--tokenizer", metavar="FILE", help=f"default: {TOKENIZER} in or above the model's folder")
    add("--max-length", type=count, metavar="TOKENS", help="default: the tokenizer's own limit")


def _tokenizer_file(options: argparse.Namespace) -> Path:
    if options.tokenizer:
        return models.locate(options.tokenizer)
    model = models.locate(options.model, TOKENIZER).absolute()
    for folder in model.parents[:2]:
        if (folder / TOKENIZER).is_file():
            return folder / TOKENIZER
    raise Mistake(f"there is no {TOKENIZER} beside the model; name one with --tokenizer")


class TextReader:
    """Turns sentences into padded batches."""

    def __init__(self, inputs: models.Ports, options: argparse.Namespace) -> None:
        if "input_ids" not in inputs:
            raise Mistake(f'text needs a model with "input_ids"; this has {", ".join(inputs)}')
        tokenizers = extra("tokenizers", "tokenizers", "reading text")
        file = _tokenizer_file(options)
        with explained(f"cannot read the tokenizer {file}"):
            self._tokenizer = tokenizers.Tokenizer.from_file(str(file))
        self._inputs, self._has_cut = inputs, False
        fixed_length = (models.extents(inputs["input_ids"]) or [None])[-1]
        known = self._tokenizer.token_to_id
        padding = self._tokenizer.padding or {"pad_id": known("[PAD]") or known("<pad>") or 0}
        self._tokenizer.enable_padding(**{**padding, "length": fixed_length})
        if limit := options.max_length or fixed_length:
            self._tokenizer.enable_truncation(limit)

    def read(self, sentences: Sequence[str]) -> dict[str, Array]:
        with explained("cannot tokenize the text"):
            encodings = self._tokenizer.encode_batch(list(sentences))
        if not self._has_cut and any(encoding.overflowing for encoding in encodings):
            note(f"long texts are cut to {len(encodings[0])} tokens; --max-length changes that")
            self._has_cut = True
        feed = {
            name: np.array([getattr(encoding, field) for encoding in encodings], np.int64)
            for name, field in _FIELDS.items()
        }
        feed["position_ids"] = (feed["attention_mask"].cumsum(axis=1) - 1).clip(0)
        return {name: array for name, array in feed.items() if name in self._inputs}
