"""Alphabets, alignments and trees."""
