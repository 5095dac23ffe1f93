"""The vector ALU. `operation` declares an opcode, and `lowering` serves every encoding."""
