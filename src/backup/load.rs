//! From a file into an empty store, in one transaction.
//!
//! The store is migrated as far as the backup's schema, filled, and then migrated the rest of the
//! way. So an old backup is upgraded by the same SQL as an old database.

use std::{io::Read, thread};

use anyhow::{Context, Result, ensure};
use tokio::{sync::mpsc, task::spawn_blocking};

use super::{
    Summary,
    contents::{Header, Layout, Page},
    frames::Reader,
};
use crate::repository::{LATEST_SCHEMA, Store, Table, Transaction};

/// A backup that this program can load. One page is unpacked while the last is stored.
pub struct Source {
    header: Header,
    /// `None` comes at the end of a whole file.
    pages: mpsc::Receiver<Result<Option<Page>>>,
}

impl Source {
    pub async fn open(input: impl Read + Send + 'static) -> Result<Self> {
        let opening = spawn_blocking(|| {
            let mut reader = Reader::begin(input)?;
            let header = reader.read::<Header>()?.context("the file has no header")?;
            anyhow::Ok((reader, header))
        });
        let (mut reader, header) = opening.await??;
        ensure!(
            header.schema <= LATEST_SCHEMA,
            "a newer workqueue ({}) made it, of a store with format {}, and this one knows only \
             {LATEST_SCHEMA}",
            header.program,
            header.schema
        );
        let (sender, pages) = mpsc::channel(1);
        thread::spawn(move || {
            loop {
                let page = reader.read();
                let is_last = !matches!(page, Ok(Some(_)));
                if sender.blocking_send(page).is_err() || is_last {
                    break;
                }
            }
        });
        Ok(Self { header, pages })
    }
}

/// Returns the transaction, for the caller to commit once nothing can interrupt it. It holds the
/// store's own lock, so no queue can be created meanwhile.
pub async fn load(store: &Store, mut source: Source) -> Result<(Transaction, Summary)> {
    let transaction = store.lock_store().await?;
    let header = &source.header;
    let tables = prepare(&transaction, header).await?;
    let mut rows = 0;
    while let Some(page) = transaction.wait_for(source.pages.recv()).await?.context("no end")?? {
        let at = page.table as usize;
        let table = tables.get(at).context("the file has rows of no table")?;
        rows += header.tables[at].rows_in(&page);
        let data = page.cells.into_iter().map(|cell| cell.datum).collect();
        let inserted = transaction.insert_page(table, data).await;
        inserted.with_context(|| format!("cannot write {}", table.name))?;
    }
    transaction.migrate_to(LATEST_SCHEMA).await?;
    Ok((transaction, Summary { time: header.time, rows }))
}

/// Gives the store the backup's tables, with no rows.
async fn prepare(transaction: &Transaction, header: &Header) -> Result<Vec<Table>> {
    let schema = transaction.schema_version().await?;
    ensure!(transaction.is_empty().await?, "it is not empty; restore into a new database");
    ensure!(
        schema <= header.schema,
        "it has format {schema} already, and the backup the older {}; \
         restore into a database that no server has opened",
        header.schema
    );
    transaction.migrate_to(header.schema).await?;

    let tables = transaction.tables().await?;
    let layouts = Vec::from_iter(tables.iter().map(Layout::of));
    let mut all = layouts.iter().chain(&header.tables);
    let odd = all.find(|layout| !layouts.contains(layout) || !header.tables.contains(layout));
    ensure!(
        layouts == header.tables,
        "its tables are not those in the backup: see {}",
        odd.map_or("their order", |layout| &layout.name)
    );
    for table in &tables {
        transaction.remove_seed(table).await?;
    }
    Ok(tables)
}
