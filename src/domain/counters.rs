use super::{Activity, Counts, Item, ItemKey, Pace, Rank, Rules, Time};
use crate::proto::{ItemState, SlaStatus};

/// How a queue stands after a journal entry. Times are in microseconds. Its tags are part of the
/// storage format.
#[derive(Clone, prost::Message)]
pub struct Counters {
    /// A queue's time never goes back.
    #[prost(int64, tag = 1)]
    pub time: i64,
    #[prost(int64, tag = 2)]
    pub last_sequence: i64,
    /// The number and nonce of the latest entry that has events.
    #[prost(int64, tag = 3)]
    pub event_entry: i64,
    #[prost(sfixed64, tag = 4)]
    pub event_nonce: i64,
    #[prost(int64, tag = 5)]
    pub last_item_number: i64,
    #[prost(int64, tag = 6)]
    pub last_batch_number: i64,

    #[prost(message, required, tag = 7)]
    pub counts: Counts,
    #[prost(int64, tag = 8)]
    pub ready: i64,
    #[prost(int64, tag = 9)]
    pub blocked: i64,
    #[prost(int64, tag = 10)]
    pub sla_at_risk: i64,
    #[prost(int64, tag = 11)]
    pub sla_breached: i64,
    #[prost(int64, tag = 12)]
    pub tombstones: i64,
    #[prost(message, required, tag = 13)]
    pub activity: Activity,
    #[prost(message, required, tag = 14)]
    pub pace: Pace,

    /// No item's timer is earlier.
    #[prost(int64, optional, tag = 15)]
    pub item_timer: Option<i64>,
    /// The next tick of each schedule.
    #[prost(int64, repeated, tag = 16)]
    pub ticks: Vec<i64>,
    /// After a change of rules, the number of the next finished item to look at again.
    #[prost(int64, optional, tag = 17)]
    pub sweep_from: Option<i64>,
    /// The oldest entry. Its events, and all earlier ones, are no longer kept.
    #[prost(int64, tag = 18)]
    pub oldest_entry: i64,
    /// Retention has nothing to trim that is older than this.
    #[prost(int64, optional, tag = 19)]
    pub untrimmed_since: Option<i64>,

    /// How much of the rate limit's burst is used up.
    #[prost(double, tag = 20)]
    pub burst_used: f64,
    /// How many items have failed since the last completion; each is marked with `streak`.
    #[prost(int32, tag = 21)]
    pub failed_in_streak: i32,
    #[prost(int64, tag = 22)]
    pub streak: i64,
    /// While the circuit is open: when it opened, or let the last probe out.
    #[prost(int64, optional, tag = 23)]
    pub circuit_time: Option<i64>,

    /// Every ready item ranks after this. A search that starts here skips the index's dead entries.
    #[prost(message, optional, tag = 24)]
    pub ready_floor: Option<StoredRank>,
    /// How many items have a standing in the line of an ordering key.
    #[prost(int64, tag = 25)]
    pub in_line: i64,
}

#[derive(Clone, prost::Message)]
pub struct StoredRank {
    #[prost(int32, tag = 1)]
    priority: i32,
    #[prost(int64, tag = 2)]
    due: i64,
    #[prost(int64, tag = 3)]
    item: i64,
}

impl From<Rank> for StoredRank {
    fn from(Rank { priority, due, item }: Rank) -> Self {
        Self { priority, due, item: item.0 }
    }
}

impl From<&StoredRank> for Rank {
    fn from(&StoredRank { priority, due, item }: &StoredRank) -> Self {
        Self { priority, due, item: ItemKey(item) }
    }
}

impl Counters {
    pub fn now(&self) -> Time {
        Time(self.time)
    }

    pub fn processing(&self) -> i64 {
        self.counts.in_state(ItemState::Processing)
    }

    /// Moves the queue's time on, with all that fades as it passes.
    pub fn advance(&mut self, rules: &Rules, clock: Time) {
        let elapsed = self.now().until(clock).as_secs_f64();
        self.time = self.time.max(clock.0);
        self.pace.fade(elapsed, self.ready + self.processing() > 0);
        let regained = rules.rate_limit.map_or(f64::MAX, |limit| elapsed * limit.per_second());
        self.burst_used = (self.burst_used - regained).max(0.0);
    }

    /// Counts an item in (1) or out (-1).
    pub(super) fn count(&mut self, item: &Item, step: i64) {
        let step_if = |condition: bool| step * i64::from(condition);
        self.counts.count(item, step);
        self.ready += step_if(item.ready);
        self.in_line += step_if(item.standing().is_some());
        self.blocked += step_if(item.blocked && item.state == ItemState::Queued);
        self.sla_at_risk += step_if(item.is_open() && item.sla_status == SlaStatus::AtRisk);
        self.sla_breached += step_if(item.is_open() && item.sla_status == SlaStatus::Breached);
    }
}
