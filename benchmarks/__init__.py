"""Every command beside the best that a user could pick instead. Run `python -m benchmarks`."""
