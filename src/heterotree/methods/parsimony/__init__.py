"""Parsimony."""
