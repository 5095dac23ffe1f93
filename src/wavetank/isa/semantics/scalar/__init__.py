"""The scalar unit: arithmetic, control flow and hardware registers."""
