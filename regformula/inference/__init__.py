"""Honest results after a search: its prediction error, p-values, stability and average."""
