"""Search a few sentences by meaning, with MiniLM.

pip install huggingface_hub tokenizers
python examples/semantic_search.py "your question"
"""

import sys
import time
from collections.abc import Sequence

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

import pyov as ov

REPO = "Xenova/all-MiniLM-L6-v2"

SENTENCES = [
    "Knead the dough for ten minutes, then leave it to rise somewhere warm.",
    "The night train to Vienna leaves from platform four.",
    "A flat battery is the usual reason why an engine will not turn over.",
    "Cats sleep for about two thirds of the day.",
    "The central bank raised interest rates by half a point.",
    "Tomato plants need full sun and a deep watering twice a week.",
    "Reset your password from the link on the sign-in page.",
    "Jupiter has more mass than all the other planets together.",
]
QUERIES = ["How do I bake bread?", "My car won't start", "I am locked out of my account"]


class Embedder:
    """Turns sentences into unit vectors, so that a dot product measures how alike two are."""

    def __init__(self, threads: int = 0) -> None:
        # This tokenizer pads or cuts each sentence to 128 tokens.
        self.tokenizer = Tokenizer.from_file(hf_hub_download(REPO, "tokenizer.json"))
        if hasattr(self.tokenizer, "compile"):  # tokenizers 1.0 and later
            self.tokenizer = self.tokenizer.compile()

        # The model returns every token's state. With the mean inside it, padding costs nothing.
        core = ov.Core()
        model = core.read_model(hf_hub_download(REPO, "onnx/model.onnx"))
        steps = ov.preprocess.PrePostProcessor(model)
        steps.output(0).postprocess().pool("mean", mask="attention_mask", normalize=True)
        self.model = core.compile_model(steps.build(), "CPU", {"INFERENCE_NUM_THREADS": threads})

    def __call__(self, sentences: Sequence[str]) -> NDArray[np.float32]:
        batch = self.tokenizer.encode_batch(list(sentences))
        inputs = {
            "input_ids": np.array([tokens.ids for tokens in batch]),
            "attention_mask": np.array([tokens.attention_mask for tokens in batch]),
            "token_type_ids": np.array([tokens.type_ids for tokens in batch]),
        }
        longest = inputs["attention_mask"].sum(axis=1).max()
        return self.model({name: array[:, :longest] for name, array in inputs.items()})[0]


def main(queries: Sequence[str]) -> None:
    embed = Embedder()
    index = embed(SENTENCES)
    for query in queries:
        start = time.perf_counter()
        similarity = index @ embed([query])[0]
        print(f"\n{query}  ({(time.perf_counter() - start) * 1e3:.1f} ms)")
        for row in np.argsort(-similarity)[:2]:
            print(f"  {similarity[row]:5.2f}  {SENTENCES[row]}")


if __name__ == "__main__":
    main(sys.argv[1:] or QUERIES)
