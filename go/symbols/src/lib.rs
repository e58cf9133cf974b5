//! Identities and link names of compiled Go entities.
