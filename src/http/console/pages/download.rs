//! The matching items as a file. It is finished before it is sent, so a failure never leaves a
//! short file that looks whole.

use std::io::Seek;

use axum::{
    Extension,
    body::Body,
    extract::{Path, State},
    http::{StatusCode, header},
    response::IntoResponse,
};
use futures_util::StreamExt;
use tokio::task::spawn_blocking;
use tokio_util::{io::ReaderStream, sync::CancellationToken};

use crate::{
    files::export::{Export, Format},
    http::console::{Answer, Shared, Visit, form::Form, paths, search, trouble::Trouble},
    ui::queues,
};

const MAX_MIB: u64 = 500;
const CHUNK_BYTES: usize = 64 << 10;

pub async fn run(
    State(console): Shared,
    Extension(visit): Extension<Visit>,
    Path(name): Path<String>,
    mut form: Form,
) -> Answer {
    let queue = queues::get(&visit.client, &name).await?;
    let file_name = format!("items.{}", form.get("format"));
    let format = Format::of(file_name.as_ref())?;
    let filter = search::filter(&mut form, &visit);
    let filter = filter
        .ok_or_else(|| Trouble::new(StatusCode::BAD_REQUEST, "the filters cannot be read"))?;
    let export = Export { zone: visit.zone(), client: visit.client, queue: queue.id, filter };

    let turn = console.downloads.take().await?;
    let mut file = spawn_blocking(tempfile::tempfile).await.map_err(anyhow::Error::from)??;
    let too_large = CancellationToken::new();
    let watch_size = |_| {
        if file.metadata().is_ok_and(|it| it.len() > MAX_MIB << 20) {
            too_large.cancel();
        }
    };
    let written =
        too_large.run_until_cancelled(export.write(format, file.try_clone()?, watch_size));
    written.await.ok_or_else(|| {
        let message =
            format!("a download may be {MAX_MIB} MiB; add a filter, or use “workqueue export”");
        Trouble::new(StatusCode::BAD_REQUEST, message)
    })??;
    file.rewind()?;

    let name = paths::encode(&format!("{} {file_name}", queue.name));
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".to_owned()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename*=UTF-8''{name}")),
        (header::CONTENT_LENGTH, file.metadata()?.len().to_string()),
    ];
    let chunks = ReaderStream::with_capacity(tokio::fs::File::from_std(file), CHUNK_BYTES);
    // The file takes its room on disk until it has been sent.
    let chunks = chunks.inspect(move |_| {
        let _held = &turn;
    });
    Ok((headers, Body::from_stream(chunks)).into_response())
}
