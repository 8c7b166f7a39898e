"""The test set's guard: a pure function that decides, and the ledger in git."""
