"""Simulation and statistics that serve every method."""
