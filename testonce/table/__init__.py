"""Files to typed columns, in batches."""
