use std::{collections::BTreeSet, sync::Arc};

use foldhash::HashMap;

use crate::domain::{Item, ItemKey, Line, Standing};

/// The items in memory that have a standing, by their ordering keys.
#[derive(Default)]
pub struct Lines {
    members: HashMap<Arc<str>, BTreeSet<(Standing, ItemKey)>>,
    count: i64,
}

impl Lines {
    pub fn count(&self) -> i64 {
        self.count
    }

    pub fn add(&mut self, item: &Item) {
        let Some((key, standing)) = item.ordering_key.as_ref().zip(item.standing()) else { return };
        self.members.entry(Arc::clone(key)).or_default().insert((standing, item.key));
        self.count += 1;
    }

    pub fn remove(&mut self, item: &Item) {
        let Some((key, standing)) = item.ordering_key.as_ref().zip(item.standing()) else { return };
        let line = self.members.get_mut(key).expect("it was added");
        line.remove(&(standing, item.key));
        if line.is_empty() {
            self.members.remove(key);
        }
        self.count -= 1;
    }

    /// It is the true line only if all its items are in memory.
    pub fn line(&self, ordering_key: &str) -> Line {
        let members = self.members.get(ordering_key);
        Line(Standing::ALL.map(|standing| {
            let mut fellows =
                members?.range((standing, ItemKey(0))..=(standing, ItemKey(i64::MAX)));
            fellows.next().map(|(_, key)| *key)
        }))
    }
}
