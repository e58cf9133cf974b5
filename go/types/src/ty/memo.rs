//! Keeps walks over types linear. Types share their parts, so a plain walk can be exponentially long.

use std::hash::Hash;

use gust_base::HashMap;

/// Most walks are short, and are faster without a table.
const UNRECORDED_STEPS: u32 = 64;

/// The results of a walk so far, once it has proved long.
pub(crate) struct Memo<K, V> {
    steps: u32,
    known: HashMap<K, V>,
}

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self { steps: 0, known: HashMap::default() }
    }
}

impl<K: Hash + Eq, V: Copy> Memo<K, V> {
    #[inline]
    pub fn get(&self, key: &K) -> Option<V> {
        self.known.get(key).copied()
    }

    /// Notes a result, and returns it.
    #[inline]
    pub fn record(&mut self, key: K, value: V) -> V {
        if self.steps < UNRECORDED_STEPS {
            self.steps += 1;
        } else {
            self.known.insert(key, value);
        }
        value
    }
}
