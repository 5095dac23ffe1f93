"""The gfx9 instruction set: encodings, decoder and semantics."""
