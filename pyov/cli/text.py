"""Sentences as a model's inputs."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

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


def load_tokenizer(
    file: Path, length: int | None = None, limit: int | None = None
) -> tuple[Any, int | None]:
    """A tokenizer that pads to `length` or a batch's longest, and cuts at `limit` or its own.

    The limit comes back too. The settings go through the file's format, which releases 0.x and 1.x
    of the package share.
    """
    tokenizers = extra("tokenizers", "tokenizers", "reading text")
    with explained(f"cannot read the tokenizer {file}"):
        settings = json.loads(file.read_bytes())
        added = settings.get("added_tokens", ())
        pad = next((token for token in added if token["content"] in ("[PAD]", "<pad>")), {"id": 0})
        padding = {"direction": "Right", "pad_id": pad["id"], "pad_type_id": 0, "pad_token": ""}
        strategy = {"strategy": {"Fixed": length} if length else "BatchLongest"}
        settings["padding"] = (settings.get("padding") or padding) | strategy
        if limit:
            truncation = {"direction": "Right", "strategy": "LongestFirst", "stride": 0}
            settings["truncation"] = truncation | {"max_length": limit}
        tokenizer = tokenizers.Tokenizer.from_str(json.dumps(settings))
        ready = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        return ready, (settings.get("truncation") or {}).get("max_length")


class TextReader:
    """Turns sentences into padded batches."""

    def __init__(self, inputs: models.Ports, options: argparse.Namespace) -> None:
        if "input_ids" not in inputs:
            raise Mistake(f'text needs a model with "input_ids"; this has {", ".join(inputs)}')
        file, fixed = _tokenizer_file(options), (models.extents(inputs["input_ids"]) or [None])[-1]
        self._tokenizer, self._limit = load_tokenizer(file, fixed, options.max_length or fixed)
        self._inputs = inputs

    def read(self, sentences: Sequence[str]) -> dict[str, Array]:
        with explained("cannot tokenize the text"):
            encodings = self._tokenizer.encode_batch(list(sentences))
        feed = {
            name: np.array([getattr(encoding, field) for encoding in encodings], np.int64)
            for name, field in _FIELDS.items()
        }
        if self._limit and feed["attention_mask"].sum(axis=1).max() >= self._limit:
            note(f"long texts are cut to {self._limit} tokens; --max-length changes that")
            self._limit = None  # once is enough
        feed["position_ids"] = (feed["attention_mask"].cumsum(axis=1) - 1).clip(0)
        return {name: array for name, array in feed.items() if name in self._inputs}
