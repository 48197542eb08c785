"""The semantic search and its Dask version, on the real MiniLM."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from pyov.cli.text import load_tokenizer

pytestmark = pytest.mark.models

EXAMPLES = Path(__file__).parent.parent / "examples"
REPO = "Xenova/all-MiniLM-L6-v2"


def example(name, *arguments):
    command = [sys.executable, EXAMPLES / name, *arguments]
    return subprocess.run(
        command, stdout=subprocess.PIPE, text=True, check=True, timeout=300
    ).stdout


def reference_embedder():
    """One unpadded sentence at a time, through ONNX Runtime and NumPy."""
    download = pytest.importorskip("huggingface_hub").hf_hub_download
    pytest.importorskip("tokenizers")
    tokenizer, _ = load_tokenizer(Path(download(REPO, "tokenizer.json")))
    session = onnxruntime.InferenceSession(download(REPO, "onnx/model.onnx"))

    def embed(sentence):
        ids = np.array([tokenizer.encode(sentence).ids])
        feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        mean = session.run(None, feed)[0][0].mean(axis=0)
        return mean / np.linalg.norm(mean)

    return embed


def test_search_finds_the_sentence_and_its_similarity():
    embed, query = reference_embedder(), "Which world is the heaviest?"
    similarity, sentence = example("semantic_search.py", query).splitlines()[2].split(maxsplit=1)
    assert sentence.startswith("Jupiter")
    assert float(similarity) == pytest.approx(embed(query) @ embed(sentence), abs=0.006)


def test_two_dask_workers_embed_a_parquet_column(tmp_path):
    pytest.importorskip("distributed")
    pd = pytest.importorskip("pandas")
    embed = reference_embedder()
    texts = [
        "",
        None,
        "Größe naïve 東京",
        *(f"order {n} is " + "very " * n + "late" for n in range(9)),
    ]
    frame = pd.DataFrame({"id": range(len(texts)), "review": texts, "tags": [["a"]] * len(texts)})
    (tmp_path / "in").mkdir()
    for part in range(3):
        frame[part::3].to_parquet(tmp_path / "in" / f"{part}.parquet", index=False)

    example("embed_with_dask.py", tmp_path / "in", tmp_path / "out", "--column", "review")

    result = pd.read_parquet(tmp_path / "out").sort_values("id")
    assert list(result.columns) == ["id", "review", "tags", "embedding"]
    for text, vector in zip(texts, result["embedding"], strict=True):
        if text is None:
            assert vector is None
        else:
            np.testing.assert_allclose(vector, embed(text), atol=2e-5)
