"""Ways to infer a tree."""
