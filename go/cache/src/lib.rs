//! The on-disk build cache.
//!
//! A [`Store`] maps keys to checksummed entries. It is disposable: a missing, damaged or unwritable
//! entry is a miss and never an error. A [`pack`] is the encoding of compiled symbols within an entry.

mod helper;
mod identity;
mod key;
pub mod pack;
mod store;
mod trim;
pub mod wire;

pub use identity::{Stamp, own_identity};
pub use key::{Key, KeyHasher};
pub use store::Store;
