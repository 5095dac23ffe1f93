"""The cycle-level model. It computes no values: the engine runs the waves, and this times them."""
