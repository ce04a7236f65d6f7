//! Writes a queue's items to a file, oldest first.

mod columns;
mod formats;

use std::{fs::File, iter, path::Path};

use anyhow::{Context, Result};
use tokio::{sync::mpsc, task::spawn_blocking};

pub use self::formats::Format;
use super::{PATIENCE, Zone};
use crate::{
    client::{Client, persist},
    proto::{Item, ItemFilter, ListItemsRequest},
};

const PAGE_SIZE: i32 = 1000;

pub struct Export {
    pub client: Client,
    pub queue: String,
    pub filter: ItemFilter,
    pub zone: Zone,
}

impl Export {
    /// The path gets the whole file or stays as it was. Returns the number of items.
    pub async fn save(&self, path: &Path, progress: impl Fn(u64)) -> Result<u64> {
        let format = Format::of(path)?;
        let unwritable = || format!("cannot write {}", path.display());
        // By default, a temporary file would be for its owner only.
        let draft = tempfile::Builder::new()
            .make_in(path.parent().unwrap_or(path), |path| File::create_new(path))
            .with_context(unwritable)?;
        if let Ok(earlier) = path.metadata() {
            draft.as_file().set_permissions(earlier.permissions())?;
        }
        let count = self.write(format, draft.as_file().try_clone()?, progress).await?;
        draft.as_file().sync_all()?;
        draft.persist(path).with_context(unwritable)?;
        Ok(count)
    }

    /// One page is written while the next is fetched.
    pub async fn write(&self, format: Format, file: File, progress: impl Fn(u64)) -> Result<u64> {
        let (pages, mut inbox) = mpsc::channel::<Vec<Item>>(2);
        let zone = self.zone;
        let writing = spawn_blocking(move || {
            let items = iter::from_fn(|| inbox.blocking_recv()).flatten();
            format.write(items.map(|item| columns::row(item, zone)), file)
        });

        let mut request = ListItemsRequest {
            queue: self.queue.clone(),
            filter: Some(self.filter.clone()),
            page_size: PAGE_SIZE,
            ..ListItemsRequest::default()
        };
        let mut count = 0;
        loop {
            let list = || async { self.client.items().list_items(request.clone()).await };
            let page = persist(PATIENCE, list).await?;
            count += page.items.len() as u64;
            // A writer that has stopped gives its reason below.
            if pages.send(page.items).await.is_err() || page.next_page_token.is_empty() {
                break;
            }
            progress(count);
            request.page_token = page.next_page_token;
        }
        drop(pages);
        writing.await??;
        Ok(count)
    }
}
