"""Metrics, their intervals, paired comparison and the diagnosis of training."""
