"""A small builder of LLVM IR, in which the same Python expression serves any vector width."""
