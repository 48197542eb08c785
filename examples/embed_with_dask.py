"""Add an "embedding" column to a Parquet data set, with one compiled model in each Dask worker.

pip install "dask[dataframe,distributed]" huggingface_hub tokenizers
python examples/embed_with_dask.py reviews.parquet embedded/ --column text
"""

import argparse
from pathlib import Path

import dask
import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import semantic_search
from dask.distributed import Client, Worker, WorkerPlugin, get_worker

BATCH = 64


class LoadModel(WorkerPlugin):
    """Compiles the model when a worker starts. Dask supplies the parallelism: one thread a call."""

    name = "embedder"

    def setup(self, worker: Worker) -> None:
        self.embed = semantic_search.Embedder(threads=1)


def with_embeddings(partition: pd.DataFrame, column: str) -> pd.DataFrame:
    """A missing text gets a missing embedding."""
    embed = get_worker().plugins[LoadModel.name].embed
    texts = partition[column].reset_index(drop=True).dropna()
    vectors = [None] * len(partition)
    for first in range(0, len(texts), BATCH):
        batch = texts.iloc[first : first + BATCH]
        for row, vector in zip(batch.index, embed(batch.tolist()), strict=True):
            vectors[row] = vector
    return partition.assign(embedding=pd.Series(vectors, partition.index, dtype=object))


def connect(scheduler: str | None, workers: int) -> Client:
    if scheduler:
        client = Client(scheduler)
        client.upload_file(semantic_search.__file__)
        return client
    return Client(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",  # Dask's status server listens here even with no dashboard
        scheduler_kwargs={"dashboard": False},
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", help="a Parquet file, or a folder of them")
    parser.add_argument("destination", help="a new folder")
    parser.add_argument("--column", default="text")
    parser.add_argument("--workers", type=int, default=2, help="processes on this machine")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="use a running cluster instead")
    options = parser.parse_args()
    if Path(options.destination).exists():
        parser.error(f"{options.destination} exists; name a new folder")
    dask.config.set({"dataframe.convert-string": False})  # or lists would be turned into text
    frame = dd.read_parquet(options.source, index=False)
    if options.column not in frame.columns:
        parser.error(f"there is no column {options.column!r} among {list(frame.columns)}")
    stored = pq.ParquetDataset(options.source).schema
    schema = pa.schema([*map(stored.field, frame.columns), ("embedding", pa.list_(pa.float32()))])

    with connect(options.scheduler, options.workers) as client:
        client.register_plugin(LoadModel())
        columns = {**frame.dtypes, "embedding": object}
        result = frame.map_partitions(with_embeddings, options.column, meta=columns)
        result.to_parquet(options.destination, schema=schema, write_index=False)


if __name__ == "__main__":
    main()
