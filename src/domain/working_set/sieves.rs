//! Remembers how far the ready items have been searched for a filter that no index serves well,
//! so that the items which it passes over are tested once, and not by every dequeue.

use std::{collections::BTreeSet, sync::Arc};

use super::{WorkingSet, cache::Horizon};
use crate::domain::{Filter, Item, ItemKey, Rank};

const MAX_SIEVES: usize = 16;
const MAX_MATCHES: usize = 2000;

/// The most recently used is last.
#[derive(Default)]
pub(super) struct Sieves(Vec<Sieve>);

struct Sieve {
    filter: Arc<Filter>,
    /// Exactly the ready items up to the horizon that match.
    matches: BTreeSet<Rank>,
    horizon: Horizon,
}

/// What is known of a filter's next matches.
pub struct Sifted {
    pub keys: Vec<ItemKey>,
    /// How many more the store must be asked for, and after which rank.
    pub lacking: usize,
    pub after: Option<Rank>,
}

impl Sieves {
    /// Keeps them true of an item that has changed; `new` is `None` if it is gone.
    pub fn revise(&mut self, old: Option<&Item>, new: Option<&Item>) {
        for Sieve { filter, matches, horizon } in &mut self.0 {
            if let Some(rank) = old.and_then(Item::rank) {
                matches.remove(&rank);
            }
            let rank = new.and_then(|item| item.rank().filter(|_| !filter.rules_out(item)));
            matches.extend(rank.filter(|rank| Horizon::At(*rank) <= *horizon));
            if matches.len() > MAX_MATCHES {
                matches.pop_last();
                *horizon = matches.last().map_or(Horizon::Start, |rank| Horizon::At(*rank));
            }
        }
    }
}

impl WorkingSet {
    pub fn sift(&mut self, filter: &Arc<Filter>, count: usize) -> Sifted {
        if !filter.may_pass_over_many() {
            return Sifted { keys: Vec::new(), lacking: count, after: None };
        }
        let Sieves(sieves) = &mut self.sieves;
        let sieve = match sieves.iter().position(|sieve| sieve.filter == *filter) {
            Some(index) => sieves.remove(index),
            None => Sieve {
                filter: Arc::clone(filter),
                matches: BTreeSet::new(),
                horizon: Horizon::Start,
            },
        };
        let keys = Vec::from_iter(sieve.matches.iter().take(count).map(|rank| rank.item));
        let lacking = if sieve.horizon == Horizon::End { 0 } else { count - keys.len() };
        let after = sieve.horizon.rank();
        sieves.drain(..sieves.len().saturating_sub(MAX_SIEVES - 1));
        sieves.push(sieve);
        Sifted { keys, lacking, after }
    }

    /// Takes in the store's answer to what was lacking. Its items must be in memory.
    pub fn learn_matches(&mut self, filter: &Arc<Filter>, lacking: usize, found: &[ItemKey]) {
        let Some(sieve) = self.sieves.0.last_mut().filter(|it| it.filter == *filter) else {
            return;
        };
        let ranks = Vec::from_iter(found.iter().filter_map(|key| self.cache.get(*key)?.rank()));
        sieve.horizon = Horizon::after(&ranks, lacking);
        sieve.matches.extend(ranks);
    }
}
