//! Producers: single items and batches, races for a reference, and batches that must be refused.

use std::{
    sync::atomic::Ordering::Relaxed,
    time::{Duration, SystemTime},
};

use prost_types::Timestamp;
use rand::RngExt;

use super::{Client, LIMITED, Sight};
use crate::{
    faults::history::{Answer, Creation},
    support::*,
};

impl Client {
    pub(super) async fn produce(mut self) {
        let most_open = if self.queue == LIMITED { 4 } else { 1000 };
        while !self.crowd.stop_producing.is_cancelled() {
            let is_behind = self.crowd.seen(Sight::Item) < self.crowd.quota.load(Relaxed);
            let has_room = self.subject().backlog.load(Relaxed) <= most_open;
            if !is_behind || !has_room {
                self.rest(10, 80).await;
            }
            if !has_room {
                continue;
            }
            match self.rng.random_range(0..10) {
                _ if self.queue == LIMITED => self.create_under_limits().await,
                0 | 1 => self.race_for_references().await,
                2 => self.create_with_a_flaw().await,
                3..=5 => self.create_fresh(1).await,
                _ => {
                    let count = self.rng.random_range(2..=if is_behind { 200 } else { 5 });
                    self.create_fresh(count).await;
                }
            }
        }
    }

    fn new_item(&mut self) -> NewItem {
        let id = new_id();
        let input = format!(r#"{{"payment": "{id}", "cents": {}}}"#, self.rng.random::<u16>());
        let mut item = item!(reference = &id, id = id, input = input);
        match self.rng.random_range(0..50) {
            0 | 1 => item.defer_time = Some(self.soon()),
            2 => item.expire_time = Some(self.soon()),
            _ => {}
        }
        item
    }

    fn soon(&mut self) -> Timestamp {
        (SystemTime::now() + Duration::from_millis(self.rng.random_range(0..800))).into()
    }

    async fn create_fresh(&mut self, count: usize) {
        let items = (0..count).map(|_| self.new_item()).collect();
        self.create(items, false).await;
    }

    /// More than any limit lets out at once, with a pair in line and one item that has expired.
    async fn create_under_limits(&mut self) {
        let mut items = Vec::from_iter((0..8).map(|_| self.new_item()));
        let key = format!("account {}", self.rng.random_range(0..3));
        items[..2].iter_mut().for_each(|item| item.ordering_key.clone_from(&key));
        (items[2].defer_time, items[2].expire_time) = (None, Some(SystemTime::now().into()));
        self.create(items, false).await;
    }

    /// Four calls in a row, from whichever producers, want the same two references.
    async fn race_for_references(&mut self) {
        let turn = self.crowd.races.fetch_add(1, Relaxed) / 4 * 2;
        let item = |n| NewItem { reference: format!("invoice {}", turn + n), ..self.new_item() };
        let items = (0..2).map(item).collect();
        self.create(items, true).await;
    }

    async fn create_with_a_flaw(&mut self) {
        let items = vec![self.new_item(), NewItem { priority: 5, ..self.new_item() }];
        self.create(items, false).await;
    }

    async fn create(&mut self, items: Vec<NewItem>, is_contested: bool) {
        self.subject().backlog.fetch_add(items.len() as i64, Relaxed);
        let queue = self.queue_name();
        let holders = if let [item] = &items[..] {
            let request = msg!(CreateItemRequest, queue = queue, item = item.clone());
            let called = self.call(request, async |api, it| api.create_item(it).await).await;
            called.answer.map(|reply| vec![reply.item.unwrap().id])
        } else {
            let request =
                batch!(queue = queue, items = items.clone(), skip_duplicates = is_contested);
            let called = self.call(request, async |api, it| api.create_items(it).await).await;
            called.answer.map(|reply| each!(reply.results, id))
        };
        match &holders {
            Answer::Done(holders) => {
                let own = items.iter().zip(holders).filter(|(item, id)| item.id == **id).count();
                self.count(Sight::Item, own);
                self.count(Sight::LimitedItem, if self.queue == LIMITED { own } else { 0 });
                self.count(Sight::Duplicate, items.len() - own);
                *self.subject().latest_item.lock().unwrap() = holders.last().cloned();
            }
            Answer::Refused(why) if why == "INVALID_FIELD" => self.count(Sight::RefusedBatch, 1),
            _ => {}
        }
        self.subject().history().creations.push(Creation { items, is_contested, holders });
    }
}
