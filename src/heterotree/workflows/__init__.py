"""Analyses that combine several methods."""
