"""Every published figure. Run `python -m benchmarks --help`."""
