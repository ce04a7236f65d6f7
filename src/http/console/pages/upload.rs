//! Loading a file. The browser sends it once for the preview and again for the load, so the server
//! keeps nothing between them.

use std::{fs::File, io::Seek, sync::Arc};

use axum::{
    Extension,
    extract::{Multipart, Path, State, multipart::MultipartError},
    http::StatusCode,
    response::IntoResponse,
};
use clap::Args;
use maud::{Markup, html};
use tokio::{io::AsyncWriteExt, task::spawn_blocking};

use super::preview;
use crate::{
    client::Client,
    domain::Permission,
    files::import::{Findings, Import, Options, Plan, Progress, Tally},
    http::console::{
        Answer, Shared, Visit, form::Form, layout::Page, paths, session::done, show,
        trouble::Trouble,
    },
    proto::Queue,
    ui::{
        queues,
        reading::{ImportArgs, remarks},
    },
};

/// It must fit the room that the server has for all large requests together.
const MAX_MIB: usize = 32;
pub const MAX_BYTES: usize = MAX_MIB << 20;

/// How far a file came.
#[derive(Default)]
pub struct Outcome {
    pub plan: Option<Plan>,
    /// Set if every row is sound. The tally is of the load, or else of its rehearsal.
    pub checked: Option<(Findings, Tally)>,
    pub refusal: Option<Trouble>,
    is_loaded: bool,
}

pub fn flags() -> clap::Command {
    ImportArgs::augment_args(clap::Command::default())
}

pub async fn show(Extension(visit): Extension<Visit>, Path(name): Path<String>) -> Answer<Page> {
    visit.require(Permission::CreateItems)?;
    let mut form = Form::default();
    form.set("time-zone", visit.time_zone.name());
    let queue = queues::get(&visit.client, &name).await?;
    Ok(page(&queue, preview::view(&visit, &queue, &form, &Outcome::default())))
}

fn page(queue: &Queue, outcome: Markup) -> Page {
    let content = html! {
        h1 { "Upload a file" }
        form #upload method="post" enctype="multipart/form-data"
            action={ (paths::queue(queue)) "/upload" } {
            .card.stack {
                .field {
                    label for="file" { "File" }
                    input #file type="file" name="file" required aria-describedby="file-note"
                        data-max-bytes=(MAX_BYTES)
                        data-too-large=(show::sentence(&too_large().message));
                    p #file-note.note {
                        "Excel (.xlsx), CSV, TSV or JSON Lines, up to " (MAX_MIB)
                        " MiB. Each row becomes an item. "
                        "You see a preview before anything is loaded."
                    }
                }
                p #progress role="status" {}
            }
            #outcome { (outcome) }
        }
    };
    Page::new("Upload a file", content).under_queue(queue)
}

pub async fn run(
    State(console): Shared,
    Extension(visit): Extension<Visit>,
    Path(name): Path<String>,
    parts: Multipart,
) -> Answer {
    visit.require(Permission::CreateItems)?;
    let queue = queues::get(&visit.client, &name).await?;
    let (mut form, name, file) = receive(parts).await?;
    if !form.has("time-zone") {
        form.set("time-zone", visit.time_zone.name());
    }
    let mut outcome = Outcome::default();
    if let Some(args) = form.read_as::<ImportArgs>(flags()) {
        let turn = console.uploads.take().await?;
        let (client, id, load) = (visit.client.clone(), queue.id.clone(), form.has("load"));
        // In a task of its own, so that a closed tab does not leave half a file loaded.
        let task = tokio::spawn(async move {
            let done = outcome.reach(client, &id, (name, file), args.to_options(), load).await;
            drop(turn);
            Outcome { refusal: done.err().map(Trouble::from), ..outcome }
        });
        outcome = task.await.map_err(anyhow::Error::from)?;
    }
    if let Outcome { plan: Some(plan), checked: Some((findings, tally)), is_loaded: true, .. } =
        &outcome
    {
        let mut lines = vec![format!("Loaded {}.", show::items(tally.created as i64))];
        if tally.loaded_before > 0 {
            lines.push(format!(
                "An earlier upload had loaded {}.",
                show::items(tally.loaded_before as i64)
            ));
        }
        lines.extend(remarks(findings, tally));
        let path = paths::with_query(
            &paths::queue(&queue),
            &[("batch", &plan.batch), ("order", "oldest")],
        );
        return Ok(done(&path, lines.join(" ")));
    }
    let status = outcome.refusal.as_ref().map_or(form.status(), |refusal| refusal.status);
    Ok(page(&queue, preview::view(&visit, &queue, &form, &outcome)).status(status).into_response())
}

impl Outcome {
    async fn reach(
        &mut self,
        client: Client,
        queue: &str,
        (name, file): (String, File),
        options: Options,
        load: bool,
    ) -> anyhow::Result<()> {
        let import = Import::open(client, queue, name, file, options).await?;
        let is_new = !self.plan.insert(import.plan()).already_loaded;
        let unheard: Progress = Arc::new(|_, _, _| {});
        let (checked, findings) = import.check(unheard.clone()).await?;
        let tally = match (is_new, load) {
            (true, true) => checked.load(unheard).await?,
            (true, false) => checked.rehearse(unheard).await?,
            (false, _) => Tally::default(),
        };
        (self.checked, self.is_loaded) = (Some((findings, tally)), is_new && load);
        Ok(())
    }
}

fn too_large() -> Trouble {
    let message =
        format!("a file may be {MAX_MIB} MiB here; load a larger one with “workqueue import”");
    Trouble::new(StatusCode::PAYLOAD_TOO_LARGE, message)
}

impl From<MultipartError> for Trouble {
    fn from(error: MultipartError) -> Self {
        let otherwise = format!("the upload did not arrive whole: {}", error.body_text());
        Self::of_body(&error).unwrap_or(Self::new(error.status(), otherwise))
    }
}

/// The fields, the file's name, and its content on disk.
async fn receive(mut parts: Multipart) -> Answer<(Form, String, File)> {
    const MAX_FIELD_BYTES: usize = 16 << 10;
    let (mut form, mut upload) = (Form::default(), None);
    while let Some(mut part) = parts.next_field().await? {
        let Some(name) = part.file_name().map(str::to_owned) else {
            let mut text = Vec::new();
            while let Some(chunk) = part.chunk().await? {
                text.extend(chunk);
                if text.len() > MAX_FIELD_BYTES {
                    return Err(Trouble::new(StatusCode::PAYLOAD_TOO_LARGE, "a field is too long"));
                }
            }
            let name = part.name().unwrap_or_default().to_owned();
            form.receive(name, &String::from_utf8_lossy(&text))?;
            continue;
        };
        let file = spawn_blocking(tempfile::tempfile).await.map_err(anyhow::Error::from)??;
        let (mut file, mut size) = (tokio::fs::File::from_std(file), 0);
        while let Some(chunk) = part.chunk().await? {
            size += chunk.len();
            if size > MAX_BYTES {
                return Err(too_large());
            }
            file.write_all(&chunk).await?;
        }
        file.flush().await?;
        upload = Some((name, file.into_std().await));
    }
    let upload = upload.filter(|(name, _)| !name.is_empty());
    let (name, mut file) =
        upload.ok_or_else(|| Trouble::new(StatusCode::BAD_REQUEST, "choose a file first"))?;
    file.rewind()?;
    Ok((form, name, file))
}
