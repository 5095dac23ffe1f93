"""`make validate`: timing mode beside published measurements of real GPUs."""
