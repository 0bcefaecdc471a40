"""For `python -m memstore`."""

from memstore.cli import main

main(prog_name="memstore")
