"""Memory instructions. `transfers` moves the data, and each encoding adds its addressing."""
