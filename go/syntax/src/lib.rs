//! Go scanner, parser and syntax tree.
