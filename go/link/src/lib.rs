//! Runtime tables and ELF output.
