"""Searches over sets of terms: their scope, scores and criteria, and their reports."""
