//! One group commit: lock, load, apply the rules, write back, append to the journal.

use std::sync::Arc;

use foldhash::HashSet;

use super::turn::{Ending, Turn};
use crate::{
    domain::{Error, Mark, QueueKey, Result, WorkingSet},
    engine::session::{News, Session},
    repository::{Locked, Store, Transaction, Writes},
};

/// A queue, and where its journal ended before a commit that went unanswered.
type Doubt = (QueueKey, Mark);

/// Runs the turns and commits them. On failure, no turn's working set can be trusted.
/// `top_up` may give them more jobs, once their locks are held.
pub async fn commit(
    store: &Store,
    turns: &mut [Turn],
    mut top_up: impl FnMut(&mut [Turn]),
) -> Result<News> {
    let mut doubt = None;
    if let Some((transaction, sets)) = presume(store, turns) {
        match commit_presumed(transaction, sets, turns, &mut doubt).await {
            Err(Error::StoreUnavailable) => turns.iter_mut().for_each(Turn::rewind),
            result => return result,
        }
        turns
            .iter_mut()
            .for_each(|turn| turn.lane.last_contested = Some(store.clock_offset().instant()));
    }
    let (transaction, news) = match prepare(store, turns, doubt, &mut top_up).await {
        // Nothing was committed, so it is safe to try again; a connection may merely have died.
        Err(Error::StoreUnavailable) if store.is_shared() => {
            turns.iter_mut().for_each(Turn::rewind);
            prepare(store, turns, doubt, &mut top_up).await?
        }
        prepared => prepared?,
    };
    transaction.commit().await.map(|()| news)
}

/// Begins without the locks, if the working sets are likely to be current. The time is then only
/// reckoned, so no timer may come before the commit.
fn presume(store: &Store, turns: &mut [Turn]) -> Option<(Transaction, Vec<WorkingSet>)> {
    let instant = store.is_shared().then(|| store.clock_offset().instant())?;
    let sets: Vec<_> = turns.iter().map(|it| it.lane.likely_set(instant)).collect::<Option<_>>()?;
    let heads = sets.iter().map(|set| (set.queue().key, set.head().mark)).collect();
    let deadline = sets.iter().map(|set| set.still_until()).min()?;
    let (transaction, now) = store.presume(heads, deadline)?;
    let mut sets = Vec::from_iter(turns.iter_mut().filter_map(|turn| turn.lane.set.take()));
    sets.iter_mut().for_each(|set| set.begin(now));
    Some((transaction, sets))
}

async fn commit_presumed(
    mut transaction: Transaction,
    sets: Vec<WorkingSet>,
    turns: &mut [Turn],
    doubt: &mut Option<Doubt>,
) -> Result<News> {
    let heads = Vec::from_iter(sets.iter().map(|set| (set.queue().key, set.head().mark)));
    let queues = heads.iter().map(|(queue, _)| *queue).collect();
    let news = run(&mut transaction, sets, turns, &queues).await?;
    let committed = transaction.try_commit().await.inspect_err(|_| {
        let appended = |turn: &Turn| turn.ending == Ending::Served { appended: true };
        *doubt = turns.iter().position(appended).map(|index| heads[index]);
    });
    committed?.then_some(news).ok_or(Error::StoreUnavailable)
}

async fn prepare(
    store: &Store,
    turns: &mut [Turn],
    doubt: Option<Doubt>,
    top_up: &mut impl FnMut(&mut [Turn]),
) -> Result<(Transaction, News)> {
    let wanted = turns.iter().map(|turn| (turn.key, turn.waits));
    let Locked { mut transaction, queues } = store.lock(wanted.collect()).await?;
    let locked = HashSet::from_iter(queues);
    let mut sets = open(&transaction, turns, &locked, store).await?;
    if let Some(doubt) = doubt {
        // Only a journal that has not moved shows that the commit failed. Should that still be on
        // its way, a new entry shuts it out.
        let unmoved = sets.iter_mut().find(|set| (set.queue().key, set.head().mark) == doubt);
        unmoved.ok_or(Error::StoreUnavailable)?.require_entry();
    }
    top_up(turns);
    let news = run(&mut transaction, sets, turns, &locked).await?;
    Ok((transaction, news))
}

/// Does all but commit, and leaves the working sets in their lanes.
async fn run(
    transaction: &mut Transaction,
    sets: Vec<WorkingSet>,
    turns: &mut [Turn],
    locked: &HashSet<QueueKey>,
) -> Result<News> {
    let Some(mut session) = Session::new(transaction, sets) else { return Ok(News::default()) };

    // Each stage is done for all queues before the next, since follow-ups cross between them.
    for turn in turns.iter() {
        if session.enter(turn.key) && session.set.is_due() {
            Box::pin(session.do_duties()).await?;
        }
    }
    for turn in turns.iter_mut() {
        if session.enter(turn.key) {
            turn.run_jobs(&mut session, locked).await?;
        }
    }
    let mut writes = Writes::default();
    for turn in turns.iter_mut() {
        if session.enter(turn.key) {
            turn.serve_waiters(&mut session).await?;
            turn.ending = Ending::Served { appended: session.finish(&mut writes).await? };
        }
    }

    let (news, mut sets) = (session.news, session.into_sets());
    transaction.write_last(&writes).await?;
    for turn in turns.iter_mut().filter(|turn| locked.contains(&turn.key)) {
        turn.lane.set = sets.remove(&turn.key);
    }
    Ok(news)
}

/// The working sets of the locked queues that exist: the lanes' own where those are still good.
async fn open(
    transaction: &Transaction,
    turns: &mut [Turn],
    locked: &HashSet<QueueKey>,
    store: &Store,
) -> Result<Vec<WorkingSet>> {
    let (mut sets, mut doubted, mut wanted) = (Vec::new(), Vec::new(), Vec::new());
    for turn in turns.iter_mut() {
        if !locked.contains(&turn.key) {
            (turn.ending, turn.lane.last_contested) =
                (Ending::Blocked, Some(store.clock_offset().instant()));
            continue;
        }
        turn.ending = Ending::NoSuchQueue;
        match turn.lane.set.take() {
            // With no other replica, a working set cannot have gone stale.
            Some(set) if !store.is_shared() => sets.push(set),
            set => {
                wanted.push((turn.key, set.as_ref().map(|set| Arc::clone(set.queue()))));
                doubted.extend(set);
            }
        }
    }
    let (stored, now) = transaction.read_queues(&wanted).await?;
    for stored in stored {
        let is_current = |set: &WorkingSet| {
            set.queue().key == stored.queue.key && set.head().mark == stored.head.mark
        };
        sets.push(match doubted.iter().position(is_current) {
            Some(index) => doubted.swap_remove(index),
            None => WorkingSet::new(stored.queue, stored.head, stored.next_timer),
        });
    }
    for turn in turns.iter_mut().filter(|it| doubted.iter().any(|set| set.queue().key == it.key)) {
        turn.lane.last_contested = Some(store.clock_offset().instant());
    }
    sets.iter_mut().for_each(|set| set.begin(now));
    Ok(sets)
}
