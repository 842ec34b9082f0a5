"""Fitted models, and the questions that one or a few of them answer."""
