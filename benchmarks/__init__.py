"""`uv run python -m benchmarks [AREA...]`. Each other module is an area, with a `rows(scratch)`."""
