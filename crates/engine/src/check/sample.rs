//! A few items out of a list that is seen once, page by page.

/// Of resources, and of prompts, in each revision.
pub(super) const SIZE: usize = 10;

/// The first item, and those whose names hash lowest: spread over the list, and the same for the same seed.
pub(super) struct Sample<T> {
    seed: u64,
    pub seen: usize,
    /// Rank, place in the list, item.
    chosen: Vec<(u64, usize, T)>,
}

impl<T> Sample<T> {
    pub fn new(seed: u64) -> Self {
        Self { seed, seen: 0, chosen: Vec::new() }
    }

    pub fn offer(&mut self, name: &str, item: impl FnOnce() -> T) {
        let rank = if self.seen == 0 { 0 } else { hash(self.seed, name) };
        let at = self.chosen.partition_point(|(other, ..)| *other <= rank);
        if at < SIZE {
            self.chosen.insert(at, (rank, self.seen, item()));
            self.chosen.truncate(SIZE);
        }
        self.seen += 1;
    }

    /// In the order of the list.
    pub fn into_items(mut self) -> Vec<T> {
        self.chosen.sort_by_key(|(_, place, _)| *place);
        self.chosen.into_iter().map(|(.., item)| item).collect()
    }
}

/// The standard library's hash may change between releases, and a seed must not.
fn hash(seed: u64, name: &str) -> u64 {
    seed.to_le_bytes().into_iter().chain(name.bytes()).fold(0xcbf2_9ce4_8422_2325_u64, |state, byte| {
        (state ^ u64::from(byte)).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
    })
}
