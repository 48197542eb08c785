"""Writes the cases of test_threads.c: those that allocations walk, and some that split work."""

import sys
from pathlib import Path

import allocations_files

allocations_files.write_cases(Path(sys.argv[1]), "dense_71x530x150", "attention_71", "conv_stem")
