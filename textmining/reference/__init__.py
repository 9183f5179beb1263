"""A real annotation server, with faults to order. Plain Python: nothing here imports Django."""
