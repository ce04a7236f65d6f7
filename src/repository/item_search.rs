//! Finding the items that match a filter, through the index that suits it.

use std::time::Instant;

use super::{
    Transaction,
    conditions::{needs_body, push_conditions, push_reference},
    dialect::Sql,
    index_keys::{FRESH, ON_HOLD, PROCESSED, WAITING, error_lane},
    rows::Rows,
};
use crate::{
    domain::{Filter, ItemKey, QueueKey, Result},
    proto::{ErrorKind, ItemState, SlaStatus},
};

/// A condition with this many matches is no longer rare: it is cheaper to test on each item than
/// to look up and sort.
pub(super) const MANY: usize = 2000;
const LONGEST_STRETCH: usize = 8000;

#[derive(Default)]
pub struct Matches {
    pub keys: Vec<ItemKey>,
    /// The last key looked at, if time ran out first.
    pub stopped_at: Option<ItemKey>,
}

/// A stretch of a queue's items in the order of their creation.
#[derive(Clone, Copy)]
pub struct Scan {
    pub first: ItemKey,
    pub last: ItemKey,
    pub direction: Direction,
    pub limit: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    OldestFirst,
    NewestFirst,
}

impl Scan {
    fn end(self) -> ItemKey {
        match self.direction {
            Direction::OldestFirst => self.last,
            Direction::NewestFirst => self.first,
        }
    }

    fn end_at(&mut self, key: ItemKey) {
        match self.direction {
            Direction::OldestFirst => self.last = key,
            Direction::NewestFirst => self.first = key,
        }
    }

    /// Leaves out a stretch at its start. Returns whether anything is left.
    fn skip(&mut self, start: Self) -> bool {
        match self.direction {
            Direction::OldestFirst => self.first = ItemKey(start.last.0 + 1),
            Direction::NewestFirst => self.last = ItemKey(start.first.0 - 1),
        }
        self.first <= self.last
    }
}

/// The index that a search walks.
enum Path {
    All,
    Reference,
    Prefix,
    Batch,
    Lane(i32),
    /// The items of a lane that are at risk, or else those that are breached.
    SlaLane(SlaStatus, i32),
    /// PROCESSING items alone have a request id, if only zeros.
    Leased,
}

impl Path {
    /// The others' items are few, and are sorted.
    fn is_in_order(&self) -> bool {
        matches!(self, Self::All | Self::Batch | Self::Lane(_) | Self::SlaLane(..))
    }
}

fn paths_by_state(filter: &Filter) -> Vec<Path> {
    use ItemState::*;

    let is_trouble = |status: &SlaStatus| *status > SlaStatus::OnTrack;
    let by_sla = !filter.sla_statuses.is_empty() && filter.sla_statuses.iter().all(is_trouble);
    let states: &[_] = match &filter.states[..] {
        _ if !filter.error_kinds.is_empty() || !filter.review_statuses.is_empty() => &[Error],
        [] if by_sla => &[Queued, Processing, OnHold, Processed, Error],
        [] => return vec![Path::All],
        states => states,
    };
    let (mut lanes, mut paths) = (Vec::new(), Vec::new());
    for state in states {
        match state {
            Queued => lanes.extend([FRESH, WAITING]),
            Processing => paths.push(Path::Leased),
            OnHold => lanes.push(ON_HOLD),
            Processed => lanes.push(PROCESSED),
            Unspecified | Error => {
                let kinds = (1..).map_while(|kind| ErrorKind::try_from(kind).ok());
                let wanted =
                    |kind: &_| filter.error_kinds.is_empty() || filter.error_kinds.contains(kind);
                lanes.extend(kinds.filter(wanted).map(error_lane));
            }
        }
    }
    for lane in lanes {
        if by_sla {
            paths.extend(filter.sla_statuses.iter().map(|status| Path::SlaLane(*status, lane)));
        } else {
            paths.push(Path::Lane(lane));
        }
    }
    paths
}

impl Transaction {
    /// Past the deadline it stops early, though never before it has made some way.
    pub async fn search(
        &self,
        filter: &Filter,
        mut scan: Scan,
        deadline: Option<Instant>,
    ) -> Result<Matches> {
        let paths = self.paths(filter, scan.first.queue()).await?;
        // Lanes are walked abreast. One with no match would otherwise be read to its end for
        // every page.
        let in_stretches = paths.len() > 1
            || (deadline.is_some() && !filter.is_empty() && paths.iter().all(Path::is_in_order));
        let whole_path = Filter { batch: filter.batch.clone(), ..Filter::default() };
        let (mut found, mut reach) = (Matches::default(), MANY);
        loop {
            let mut stretch = scan;
            for path in paths.iter().filter(|_| in_stretches) {
                let mut sql = self.search_sql(&whole_path, path, Scan { limit: 1, ..stretch });
                if let Some(key) =
                    self.query_keys(sql.push(" OFFSET ?").bind(reach as i64)).await?.pop()
                {
                    stretch.end_at(key);
                }
            }
            for path in &paths {
                let mut sql = self.search_sql(filter, path, stretch);
                found.keys.extend(self.query_keys(&mut sql).await?);
            }
            if found.keys.len() >= scan.limit || !scan.skip(stretch) {
                break;
            } else if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                found.stopped_at = Some(stretch.end());
                break;
            }
            reach = LONGEST_STRETCH.min(reach * 2);
        }
        found.keys.sort_unstable();
        if scan.direction == Direction::NewestFirst {
            found.keys.reverse();
        }
        found.keys.truncate(scan.limit);
        Ok(found)
    }

    /// Those of `keys` that exist and match, oldest first.
    pub async fn matching(&self, filter: &Filter, keys: &[ItemKey]) -> Result<Vec<ItemKey>> {
        let mut matches = Vec::new();
        for keys in keys.chunks(self.dialect.max_rows()) {
            let mut sql = self.select_items("wq_items i", filter);
            push_conditions(sql.push("i.key").among(Rows::of_keys(keys)), keys[0].queue(), filter);
            matches.extend(self.query_keys(&mut sql).await?);
        }
        matches.sort_unstable();
        Ok(matches)
    }

    async fn paths(&self, filter: &Filter, queue: QueueKey) -> Result<Vec<Path>> {
        if filter.reference.is_some() {
            return Ok(vec![Path::Reference]);
        } else if self.has_few_references("wq_item_bodies", "reference", queue, filter).await? {
            return Ok(vec![Path::Prefix]);
        } else if filter.batch.is_some() {
            return Ok(vec![Path::Batch]);
        }
        Ok(paths_by_state(filter))
    }

    /// Whether the filter has a reference or a prefix, and few rows match that.
    pub(super) async fn has_few_references(
        &self,
        table: &str,
        column: &str,
        queue: QueueKey,
        filter: &Filter,
    ) -> Result<bool> {
        if filter.reference.is_none() && filter.reference_prefix.is_none() {
            return Ok(false);
        }
        let mut sql = self.sql();
        push_reference(
            sql.push(&format!("SELECT key FROM {table} WHERE queue = ?")).bind(queue.0),
            column,
            filter,
        );
        sql.push(&format!(" LIMIT 1 OFFSET {MANY}"));
        Ok(self.query_keys(&mut sql).await?.is_empty())
    }

    fn search_sql(&self, filter: &Filter, path: &Path, scan: Scan) -> Sql {
        let queue = scan.first.queue();
        let mut sql = match path {
            Path::All | Path::Lane(_) | Path::SlaLane(..) | Path::Leased => {
                self.select_items("wq_items i", filter)
            }
            Path::Reference | Path::Prefix | Path::Batch => {
                let mut sql = self.sql();
                sql.push("SELECT b.key FROM wq_item_bodies b");
                sql.push(&self.dialect.join_by_key("wq_items", "i", "b.key")).push("WHERE ");
                sql
            }
        };
        // Adding 0 to a key leaves it to be sorted, so that its own index is not taken instead.
        let (condition, key) = match path {
            Path::All => ("true".to_owned(), "i.key".to_owned()),
            Path::Reference => (format!("b.queue = {}", queue.0), self.dialect.indexed_key("b")),
            Path::Prefix => (format!("b.queue = {}", queue.0), "(b.key + 0)".to_owned()),
            Path::Batch => ("true".to_owned(), self.dialect.indexed_key("b")),
            Path::Lane(lane) => (format!("lane = {lane}"), self.dialect.indexed_key("i")),
            Path::SlaLane(status, lane) => (
                format!(
                    "sla_status > 1 AND sla_status * 100 + lane = {}",
                    *status as i32 * 100 + lane
                ),
                self.dialect.indexed_key("i"),
            ),
            Path::Leased => (
                format!("i.queue = {} AND request_id IS NOT NULL", queue.0),
                "(i.key + 0)".to_owned(),
            ),
        };
        sql.push(&format!("{condition} AND {key} BETWEEN ? AND ?"))
            .bind(scan.first.0)
            .bind(scan.last.0);
        push_conditions(&mut sql, queue, filter);
        let direction = match scan.direction {
            Direction::OldestFirst => "ASC",
            Direction::NewestFirst => "DESC",
        };
        sql.push(&format!(" ORDER BY {key} {direction} LIMIT ?")).bind(scan.limit as i64);
        sql
    }

    /// The beginning of a query, up to and with its WHERE.
    pub(super) fn select_items(&self, from: &str, filter: &Filter) -> Sql {
        let mut sql = self.sql();
        sql.push("SELECT i.key FROM ").push(from);
        if needs_body(filter) {
            sql.push(&self.dialect.join_by_key("wq_item_bodies", "b", "i.key"));
        }
        sql.push(" WHERE ");
        sql
    }
}
