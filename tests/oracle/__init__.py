"""Compares printed output with R's, live or as recorded."""
