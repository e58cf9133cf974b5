//! The rewrite-rule language and its matcher generator.
