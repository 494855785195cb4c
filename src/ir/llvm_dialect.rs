//! The encodings and attribute spellings of the LLVM dialect.
