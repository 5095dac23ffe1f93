"""Full-system mode: the GPU as a PCI device of a Linux guest, whose real driver runs it."""
