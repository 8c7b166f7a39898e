"""Hold-out, k-fold, leave-one-out and bootstrap evaluation, sweeps, and their workers."""
