"""Maximum likelihood: the engine, parameter fitting and tree search."""
