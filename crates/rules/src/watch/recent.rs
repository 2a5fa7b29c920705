//! A map that forgets its oldest entries, and keeps only hashes of keys, which a server may make huge.

use std::{
    collections::HashMap,
    hash::{BuildHasher, Hash, RandomState},
    mem,
};

/// At least this many of the latest entries are kept, and at most twice as many.
const GENERATION: usize = 4096;

pub(super) struct Recent<V> {
    hasher: RandomState,
    young: HashMap<u64, V>,
    old: HashMap<u64, V>,
    has_forgotten: bool,
}

impl<V> Default for Recent<V> {
    fn default() -> Self {
        Self { hasher: RandomState::new(), young: HashMap::new(), old: HashMap::new(), has_forgotten: false }
    }
}

impl<V> Recent<V> {
    /// Returns what the key held before.
    pub fn insert(&mut self, key: impl Hash, value: V) -> Option<V> {
        let key = self.hasher.hash_one(key);
        let earlier = self.young.remove(&key).or_else(|| self.old.remove(&key));
        if self.young.len() >= GENERATION {
            self.has_forgotten |= !self.old.is_empty();
            self.old = mem::take(&mut self.young);
        }
        self.young.insert(key, value);
        earlier
    }

    pub fn get(&self, key: impl Hash) -> Option<&V> {
        let key = self.hasher.hash_one(key);
        self.young.get(&key).or_else(|| self.old.get(&key))
    }

    pub fn get_mut(&mut self, key: impl Hash) -> Option<&mut V> {
        let key = self.hasher.hash_one(key);
        self.young.get_mut(&key).or_else(|| self.old.get_mut(&key))
    }

    pub fn remove(&mut self, key: impl Hash) {
        if self.young.is_empty() && self.old.is_empty() {
            return;
        }
        let key = self.hasher.hash_one(key);
        self.young.remove(&key);
        self.old.remove(&key);
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.young.values().chain(self.old.values())
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.young.values_mut().chain(self.old.values_mut())
    }

    /// Whether the key is certain to be absent, rather than perhaps forgotten.
    pub fn lacks(&self, key: impl Hash) -> bool {
        self.is_whole() && self.get(key).is_none()
    }

    pub fn is_whole(&self) -> bool {
        !self.has_forgotten
    }
}
