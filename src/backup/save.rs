//! From a snapshot of a store to a file.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use tokio::{sync::mpsc, task::spawn_blocking};

use super::{
    Summary,
    contents::{Cell, Header, Layout, Page},
    frames::Writer,
};
use crate::repository::{LATEST_SCHEMA, Scanner, Store, Transaction};

/// One page is packed and written while the next is read.
pub async fn save(store: &Store, output: impl Write + Send + 'static) -> Result<Summary> {
    let snapshot = store.snapshot().await?;
    let schema = schema_of(&snapshot).await?;
    let (time, tables) = (snapshot.now().await?.0, snapshot.tables().await?);
    let header = Header {
        schema,
        time,
        program: env!("CARGO_PKG_VERSION").to_owned(),
        tables: tables.iter().map(Layout::of).collect(),
    };

    let (pages, mut inbox) = mpsc::channel::<Page>(1);
    let writing = spawn_blocking(move || {
        let mut writer = Writer::begin(output)?;
        writer.write(&header)?;
        while let Some(page) = inbox.blocking_recv() {
            writer.write(&page)?;
        }
        anyhow::Ok(writer)
    });

    let mut rows = 0;
    'tables: for (number, table) in (0..).zip(&tables) {
        let (mut scanner, layout) = (Scanner::new(&snapshot, table), Layout::of(table));
        let unreadable = || format!("cannot read {}", table.name);
        while let Some(data) = scanner.next_page().await.with_context(unreadable)? {
            let cells = data.into_iter().map(|datum| Cell { datum }).collect();
            let page = Page { table: number, cells };
            rows += layout.rows_in(&page);
            // A writer that has stopped gives its reason below.
            if snapshot.wait_for(pages.send(page)).await?.is_err() {
                break 'tables;
            }
        }
    }
    drop((pages, snapshot));
    let writer = writing.await??;
    spawn_blocking(|| writer.end()).await??;
    Ok(Summary { time, rows })
}

async fn schema_of(snapshot: &Transaction) -> Result<i32> {
    let schema = snapshot.schema_version().await?;
    ensure!(schema > 0, "it is not a workqueue store");
    // This program would not know which tables the later migrations have added.
    ensure!(
        schema <= LATEST_SCHEMA,
        "a newer workqueue has upgraded it to format {schema}; back it up with that one"
    );
    Ok(schema)
}
