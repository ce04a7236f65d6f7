//! Ordering keys. The items that share one form a line, in which at most one has the turn.

use std::sync::Arc;

use super::{Item, ItemKey, Needs, WorkingSet, working_set::Cause};
use crate::proto::{ErrorKind, ItemState, ReviewStatus};

/// An item's part in its line. The numbers are stored.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Turn = 0,
    Blocked = 1,
    /// In ERROR, and neither cancelled nor resolved.
    Unresolved = 2,
}

/// The oldest item of each [`Standing`], which is all that decides whose turn it is.
#[derive(Clone, Copy, Default)]
pub struct Line(pub [Option<ItemKey>; 3]);

impl Standing {
    pub const ALL: [Self; 3] = [Self::Turn, Self::Blocked, Self::Unresolved];
}

impl Item {
    pub fn standing(&self) -> Option<Standing> {
        self.ordering_key.as_ref()?;
        let settled =
            self.error_kind == ErrorKind::Cancelled || self.review.status == ReviewStatus::Resolved;
        match self.state {
            ItemState::Processed => None,
            ItemState::Error => (!settled).then_some(Standing::Unresolved),
            _ if self.blocked => Some(Standing::Blocked),
            _ => Some(Standing::Turn),
        }
    }
}

impl Line {
    /// The items that passing the turn may change.
    pub fn front(self) -> impl Iterator<Item = ItemKey> {
        [self.first(Standing::Turn), self.first(Standing::Blocked)].into_iter().flatten()
    }

    /// Moves an item within it. Returns false if the line can no longer be known from this alone.
    pub(super) fn revise(
        &mut self,
        item: ItemKey,
        from: Option<Standing>,
        to: Option<Standing>,
    ) -> bool {
        match from {
            Some(Standing::Turn) => self.0[Standing::Turn as usize] = None,
            Some(from) if self.first(from) == Some(item) => return false,
            _ => {}
        }
        if let Some(to) = to {
            self.0[to as usize] = Some(self.first(to).map_or(item, |first| first.min(item)));
        }
        true
    }

    fn first(self, standing: Standing) -> Option<ItemKey> {
        self.0[standing as usize]
    }

    /// Who should have the turn, if `newcomer` joins and nothing is running.
    fn entitled(self, newcomer: Option<ItemKey>, skips_errors: bool) -> Option<ItemKey> {
        let oldest = self.front().chain(newcomer).min()?;
        let held_up =
            !skips_errors && self.first(Standing::Unresolved).is_some_and(|error| error < oldest);
        (!held_up).then_some(oldest)
    }
}

impl WorkingSet {
    pub(super) fn blocks_newcomer(&self, ordering_key: &str, newcomer: ItemKey) -> bool {
        let skips_errors = self.queue.rules.ordering_skips_errors;
        self.line(ordering_key).entitled(Some(newcomer), skips_errors) != Some(newcomer)
    }

    /// Asks ahead for what ending this item's attempt will need.
    pub fn ask_for_line_of(&self, key: ItemKey, needs: &mut Needs) {
        needs.lines.extend(self.cache.get(key).and_then(|item| item.ordering_key.clone()));
    }

    /// While a sweep is under way, these items may have a turn that the new rule takes from them.
    pub fn doubt_turns(&mut self, keys: &[ItemKey]) {
        if self.head.counters.sweep_from.is_some() {
            let items = keys.iter().filter_map(|key| self.cache.get(*key));
            self.unsettled_lines.extend(items.filter_map(|item| item.ordering_key.clone()));
        }
    }

    /// Gives the turn to whoever should have it. A running attempt keeps it until it ends.
    pub(super) fn pass_turn(&mut self, ordering_key: &Arc<str>) {
        let line = self.line(ordering_key);
        let holder = line.first(Standing::Turn);
        let entitled = line.entitled(None, self.queue.rules.ordering_skips_errors);
        let running = holder
            .and_then(|key| self.item(key))
            .is_some_and(|item| item.state == ItemState::Processing);
        if running || holder == entitled {
            return;
        }
        for (key, blocked) in [(holder, true), (entitled, false)] {
            if let Some(item) = key.and_then(|key| self.item(key)) {
                let mut item = Item { blocked, ..Item::clone(item) };
                item.reassess(self.now());
                self.save(item, None, &Cause::SILENT);
            }
        }
    }
}
