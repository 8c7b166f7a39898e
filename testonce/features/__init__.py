"""Imputing, encoding, scaling and the polynomial basis, all fitted on training rows."""
