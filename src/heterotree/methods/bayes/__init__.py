"""Posterior sampling under site-heterogeneous models."""
