"""The public functions: read the inputs, call a method, write the outputs."""
