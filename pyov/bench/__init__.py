"""Measuring pyov, alone or beside other runtimes. `pyov bench` is built on this."""
