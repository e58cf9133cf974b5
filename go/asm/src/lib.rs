//! Plan 9 assembler.
