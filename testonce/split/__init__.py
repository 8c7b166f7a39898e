"""Row identity, the split methods and the audit."""
