//! The one task that changes queues. Whatever arrives during a commit shares the next.

mod inbox;
mod lane;
mod transaction;
mod turn;

use std::{
    collections::{BTreeSet, VecDeque},
    panic::AssertUnwindSafe,
    sync::Arc,
    time::Duration,
};

use foldhash::HashMap;
use futures_util::FutureExt;
use tokio::{
    sync::mpsc::UnboundedReceiver,
    time::{Instant, sleep_until},
};

use tracing::warn;

pub use self::inbox::{Inbox, Pass};
use self::{
    inbox::Message,
    lane::Lane,
    turn::{Ending, Turn},
};
use super::{
    Engine,
    directory::Address,
    job::{Call, Weight},
};
use crate::domain::{Error, QueueKey};

/// A transaction takes no more jobs once it has this much.
const TRANSACTION: Weight = Weight { rows: 4000, bytes: 8 << 20 };
/// Less than this takes about as long as a commit.
const LIGHT: Weight = Weight { rows: 200, bytes: 256 << 10 };
const MAX_QUEUES: usize = 64;
/// The most that all working sets keep between transactions.
const MAX_CACHED_BYTES: usize = 64 << 20;
/// How long a queue is set aside while another replica has its lock.
const SET_ASIDE: Duration = Duration::from_millis(10);
/// How long after waiting for a lock in vain it is waited for again. Only trying would starve a
/// replica, since the lock goes straight to those who wait.
const BETWEEN_WAITS: Duration = Duration::from_millis(250);

struct Writer {
    engine: Arc<Engine>,
    messages: UnboundedReceiver<Message>,
    lanes: HashMap<QueueKey, Lane>,
    /// The lanes with work, in the order of their turns; but for those set aside.
    line: VecDeque<QueueKey>,
    set_aside: Vec<QueueKey>,
    /// No waiter's deadline, nor the end of a setting aside, is earlier.
    alarm: Option<Instant>,
    turns: u64,
    /// The last transaction was open to all lanes, and was not [`LIGHT`].
    was_heavy: bool,
    cached_bytes: usize,
}

pub async fn run(engine: Arc<Engine>, messages: UnboundedReceiver<Message>) {
    let (closing, closed) = (engine.closing.clone(), engine.closed.clone());
    let mut writer = Writer {
        engine,
        messages,
        lanes: HashMap::default(),
        line: VecDeque::new(),
        set_aside: Vec::new(),
        alarm: None,
        turns: 0,
        was_heavy: false,
        cached_bytes: 0,
    };
    let mut waits_ended = false;
    loop {
        if writer.line.is_empty() {
            let alarm = writer.alarm;
            tokio::select! {
                biased;
                Some(message) = writer.messages.recv() => writer.accept(message),
                () = sleep_until(alarm.unwrap_or_else(Instant::now)), if alarm.is_some() => {}
                () = closing.cancelled(), if !waits_ended => waits_ended = true,
                () = closed.cancelled() => break,
            }
        }
        while let Ok(message) = writer.messages.try_recv() {
            writer.accept(message);
        }
        writer.heed_alarm();
        writer.commit_next().await;
        if closing.is_cancelled() {
            writer.lanes.values_mut().for_each(|lane| lane.fail_waiters(&Error::ShuttingDown));
        }
    }
}

impl Writer {
    fn accept(&mut self, message: Message) {
        let key = message.queue();
        if matches!(message, Message::Wake(_))
            && self.lanes.get(&key).is_none_or(|lane| lane.waiters.is_empty())
        {
            return;
        }
        let lane = self.lanes.entry(key).or_default();
        if !lane.has_work() {
            self.line.push_back(key);
        }
        lane.accept(message);
    }

    fn set_alarm(&mut self, time: Option<Instant>) {
        self.alarm = [self.alarm, time].into_iter().flatten().min();
    }

    fn heed_alarm(&mut self) {
        let now = Instant::now();
        if self.alarm.is_none_or(|alarm| alarm > now) {
            return;
        }
        self.line.extend(self.set_aside.drain(..));
        let end_waits = |(key, lane): (&QueueKey, &mut Lane)| {
            let had_work = lane.has_work();
            let deadline = lane.end_waits(now);
            if lane.has_work() && !had_work {
                self.line.push_back(*key);
            }
            deadline
        };
        self.alarm = self.lanes.iter_mut().filter_map(end_waits).min();
    }

    async fn commit_next(&mut self) {
        let mut turns = self.take_turns();
        if turns.is_empty() {
            return;
        }
        let began = Instant::now();
        // A fault in the rules fails the calls of one transaction, and leaves the writer running.
        let engine = Arc::clone(&self.engine);
        let top_up = |turns: &mut [Turn]| self.top_up(turns);
        let commit = AssertUnwindSafe(transaction::commit(&engine.store, &mut turns, top_up));
        let result = commit.catch_unwind().await.unwrap_or(Err(Error::StoreUnavailable));
        let commands = turns.iter().map(|turn| turn.done.len()).sum();
        self.engine.metrics.count_commit(result.is_ok(), began.elapsed(), commands);
        self.engine.metrics.wakes.inc_by(turns.iter().map(|turn| turn.wakes).sum());
        // Those that came along for follow-ups go back in line first, since they ran no jobs.
        turns.sort_by_key(|turn| !turn.done.is_empty());
        for mut turn in turns {
            match &result {
                Ok(_) => self.conclude(&mut turn),
                Err(error) => {
                    turn.ending = Ending::Failed;
                    turn.fail(error);
                }
            }
            self.put_back(turn);
        }
        let news = result.unwrap_or_default();
        if news.timers {
            self.engine.timers_changed.notify_one();
        }
        if news.outboxes {
            self.engine.outboxes_changed.notify_one();
        }
        self.shed_cache();
    }

    /// Each lane in line gets an equal share of the transaction, so that none can starve another.
    fn take_turns(&mut self) -> Vec<Turn> {
        let mut lanes = self.line.len();
        // Quiet queues would otherwise wait for the transaction of a flood, and then share another.
        if self.was_heavy {
            let is_heavy = |key: &QueueKey| !self.lanes[key].weighs_less_than(LIGHT);
            let (heavy, light): (Vec<_>, Vec<_>) = self.line.iter().copied().partition(is_heavy);
            if !light.is_empty() {
                (lanes, self.line) = (light.len(), light.into_iter().chain(heavy).collect());
            }
        }
        let (mut turns, mut total) = (Vec::new(), Weight::default());
        while turns.len() < lanes.min(MAX_QUEUES)
            && total.is_under(TRANSACTION)
            && let Some(key) = self.line.pop_front()
        {
            let share = TRANSACTION / lanes.min(MAX_QUEUES);
            let mut turn = Turn::new(key, self.take_lane(key), share);
            total += turn.take_jobs(|_| true);
            turns.push(turn);
        }
        self.was_heavy = !total.is_under(LIGHT) && lanes == turns.len() + self.line.len();

        // The queues of follow-ups are locked too, but their own jobs wait for their turn.
        let others: BTreeSet<_> = turns.iter().flat_map(Turn::other_queues).collect();
        for key in others {
            if turns.iter().all(|turn| turn.key != key) {
                self.line.retain(|other| *other != key);
                self.set_aside.retain(|other| *other != key);
                turns.push(Turn::new(key, self.take_lane(key), Weight::default()));
            }
        }
        turns
    }

    /// Lets the calls that came during a wait for the locks share the transaction.
    fn top_up(&mut self, turns: &mut [Turn]) {
        while let Ok(message) = self.messages.try_recv() {
            match turns.iter_mut().find(|turn| turn.key == message.queue()) {
                Some(turn) => turn.lane.accept(message),
                None => self.accept(message),
            }
        }
        let queues = Vec::from_iter(turns.iter().map(|turn| turn.key));
        let mut total = Weight::default();
        turns.iter().for_each(|turn| total += turn.weight);
        for turn in turns {
            if total.is_under(TRANSACTION) {
                total +=
                    turn.take_jobs(|job| job.other_queues().iter().all(|it| queues.contains(it)));
            }
        }
    }

    fn take_lane(&mut self, key: QueueKey) -> Lane {
        let lane = self.lanes.remove(&key).unwrap_or_default();
        self.cached_bytes -= lane.cached_bytes();
        lane
    }

    /// What follows a commit: first the replies, then the news.
    fn conclude(&mut self, turn: &mut Turn) {
        match turn.ending {
            Ending::Failed => {}
            Ending::Blocked => return self.note_blocked(turn),
            Ending::NoSuchQueue => turn.fail(&Error::QueueNotFound(String::new())),
            Ending::Served { appended } => {
                let address = Address { key: turn.key, id: None };
                // Those who have waited hear first.
                turn.done.rotate_right(turn.waiters_served);
                for undo in turn.done.drain(..).filter_map(|job| job.answer()) {
                    turn.lane.jobs.push_back(Box::new(Call::new(undo, address, None).0));
                }
                if appended && let Some(set) = &turn.lane.set {
                    self.engine.announce(turn.key, set.head().mark.number);
                }
                turn.lane.set.take_if(|set| set.is_deleted());
            }
        }
        turn.lane.next_wait = None;
    }

    fn note_blocked(&self, turn: &mut Turn) {
        if turn.waits {
            turn.lane.next_wait = Some(Instant::now() + BETWEEN_WAITS);
            let (engine, key) = (Arc::clone(&self.engine), turn.key);
            self.engine.spawn_duty(async move {
                if let Err(error) = engine.store.evict_frozen_holder(key).await {
                    warn!("cannot free a queue from a replica that may have frozen: {error}");
                }
            });
        }
    }

    fn put_back(&mut self, Turn { key, mut lane, ending, mut held_up, .. }: Turn) {
        let is_stuck = ending == Ending::Blocked || (!held_up.is_empty() && !lane.has_work());
        lane.jobs.append(&mut held_up);
        if is_stuck && lane.has_work() {
            self.set_aside.push(key);
            self.set_alarm(Some(Instant::now() + SET_ASIDE));
        } else if lane.has_work() {
            self.line.push_back(key);
        }
        self.set_alarm(lane.waiters.iter().filter_map(|waiter| waiter.waits_until()).min());
        self.turns += 1;
        lane.last_turn = self.turns;
        self.cached_bytes += lane.cached_bytes();
        if !lane.is_empty() {
            self.lanes.insert(key, lane);
        }
    }

    /// Drops the working sets that have rested longest, with room to spare so that this is rare.
    fn shed_cache(&mut self) {
        if self.cached_bytes <= MAX_CACHED_BYTES {
            return;
        }
        let mut lanes: Vec<_> = self.lanes.values_mut().collect();
        lanes.sort_unstable_by_key(|lane| lane.last_turn);
        for lane in lanes {
            if self.cached_bytes > MAX_CACHED_BYTES / 4 * 3 {
                self.cached_bytes -= lane.cached_bytes();
                lane.set = None;
            }
        }
        self.lanes.retain(|_, lane| !lane.is_empty());
    }
}
