//! Sends a checked file's items, in the file's order.
//!
//! The server recognises a repeat before it checks an item's fields. So an item with a bad field is
//! a question that creates nothing: has this id or reference been taken? A dry run asks it of each
//! row. A load uses it to keep two calls under way. The second begins by asking for the last item
//! of the first, so it is refused whole if it overtakes that, or if that fails.

use anyhow::{Context, Result};
use futures_util::{StreamExt, stream::FuturesOrdered};
use serde::Serialize;
use tonic::{Code, Status};

use super::{
    Progress, Stage,
    batch::Batch,
    chunks::{Chunk, Chunks},
    problems::RowList,
};
use crate::{
    client::{Client, persist},
    files::PATIENCE,
    proto::{CreateItemsRequest, CreateResult, NewItem},
};

const BAD_PRIORITY: i32 = -1;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tally {
    pub created: u64,
    /// By an earlier run.
    pub loaded_before: u64,
    /// Left out, because another item has their reference.
    pub duplicates: RowList,
    /// Those of the duplicates whose input is not that item's.
    pub differing: RowList,
}

pub struct Sender {
    pub client: Client,
    pub queue: String,
    pub batch: Batch,
    pub skip_duplicates: bool,
}

impl Sender {
    pub async fn send(
        &self,
        mut chunks: Chunks,
        mut tally: Tally,
        progress: &Progress,
    ) -> Result<Tally> {
        let (mut done, total) = (0, chunks.total);
        let load = async {
            self.send_all(&mut chunks, |chunk, results| {
                self.count(chunk, results, &mut tally);
                done = chunk.end;
                progress(Stage::Loading, done, total);
            })
            .await?;
            chunks.finish().await?;
            let seal = || CreateItemsRequest { seal_batch: true, ..self.request([]) };
            anyhow::Ok(self.call(seal).await?)
        };
        load.await.with_context(|| {
            format!(
                "the load stopped after {done} of {total} rows; \
                 the same command will go on from there, and add nothing twice"
            )
        })?;
        Ok(tally)
    }

    pub async fn find_taken(
        &self,
        chunks: &mut Chunks,
        tally: &mut Tally,
        progress: &Progress,
    ) -> Result<()> {
        while let Some(chunk) = chunks.next().await {
            let question = |item: &NewItem| NewItem { priority: BAD_PRIORITY, ..item.clone() };
            let request = || CreateItemsRequest {
                allow_partial: true,
                batch: String::new(),
                ..self.request(chunk.items.iter().map(question))
            };
            self.count(&chunk, &self.call(request).await?, tally);
            progress(Stage::Checking, chunk.end, chunks.total);
        }
        Ok(())
    }

    async fn send_all(
        &self,
        chunks: &mut Chunks,
        mut report: impl FnMut(&Chunk, &[CreateResult]),
    ) -> Result<(), Status> {
        let (mut calls, mut at_once, mut last_id) = (FuturesOrdered::new(), 1, None);
        loop {
            while calls.len() < at_once
                && let Some(chunk) = chunks.next().await
            {
                let after = last_id.take().filter(|_| !calls.is_empty());
                last_id = Some(chunk.items.last().map(|item| item.id.clone()).unwrap_or_default());
                calls.push_back(async move { (self.create(&chunk, after).await, chunk) });
            }
            let Some((reply, chunk)) = calls.next().await else { return Ok(()) };
            let (results, was_in_turn) = match reply {
                Err(status) if status.code() == Code::InvalidArgument => {
                    (self.create(&chunk, None).await?, false)
                }
                reply => (reply?, true),
            };
            // A row that is left out has no item to ask for, and such rows tend to come in runs.
            let goes_well = was_in_turn && results.last().is_some_and(|it| it.created);
            at_once = if goes_well { 2 } else { 1 };
            report(&chunk, &results);
        }
    }

    /// Is refused unless the item with the id `after` exists.
    async fn create(
        &self,
        chunk: &Chunk,
        after: Option<String>,
    ) -> Result<Vec<CreateResult>, Status> {
        let question = after.map(|id| NewItem { id, priority: BAD_PRIORITY, ..NewItem::default() });
        let request = || self.request(question.iter().chain(&chunk.items).cloned());
        let mut results = self.call(request).await?;
        results.drain(..question.iter().len().min(results.len()));
        Ok(results)
    }

    fn count(&self, chunk: &Chunk, results: &[CreateResult], tally: &mut Tally) {
        let outcomes = results.iter().zip(&chunk.items).zip(&chunk.rows);
        for ((result, item), row) in outcomes.filter(|((result, _), _)| result.refusal.is_none()) {
            if result.id != item.id {
                tally.duplicates.add(*row);
                if result.input_differs {
                    tally.differing.add(*row);
                }
            } else if result.created || self.batch.loaded == 0 {
                // In a first run, an item is already there if a call was repeated.
                tally.created += 1;
            }
        }
    }

    fn request(&self, items: impl IntoIterator<Item = NewItem>) -> CreateItemsRequest {
        CreateItemsRequest {
            queue: self.queue.clone(),
            items: items.into_iter().collect(),
            skip_duplicates: self.skip_duplicates,
            batch: self.batch.name.clone(),
            ..CreateItemsRequest::default()
        }
    }

    async fn call(
        &self,
        request: impl Fn() -> CreateItemsRequest,
    ) -> Result<Vec<CreateResult>, Status> {
        let create = || async { self.client.items().create_items(request()).await };
        Ok(persist(PATIENCE, create).await?.results)
    }
}
