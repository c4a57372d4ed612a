"""Distances, and trees built from them."""
