//! Correcting a failed item's input and retrying it, in one step.

use axum::{Extension, extract::Path, response::IntoResponse};
use maud::{Markup, html};

use super::{
    input::{self, stored},
    item,
};
use crate::{
    http::console::{Answer, Visit, form::Form, paths, payload, session::done, show},
    proto::{Item, ItemSelection, ItemState, Queue},
    ui::{actions::Deed, items},
};

const CHANGED: &str = "the item has changed since you opened it, so nothing was done; \
    check its state and history";

pub fn form(item: &Item) -> Form {
    Form::showing(&stored(item))
}

pub fn view(queue: &Queue, item: &Item, form: &Form) -> Markup {
    let path = paths::item(queue, &item.id);
    html! {
        h2 { "Correct the input and retry" }
        form.stack.correction method="post" action=(path) {
            (form.alert())
            input type="hidden" name="version" value=(item.version);
            (input::fields(item, form))
            hr;
            (form.field("notes", "Why").placeholder("Optional, for the history").text())
            .buttons {
                button.primary { "Save and retry" }
                a href={ (path) "/edit?as=text" } { "Edit as text" }
            }
        }
        (payload::exact(&item.input))
    }
}

pub async fn run(
    Extension(visit): Extension<Visit>,
    Path(names): Path<(String, String)>,
    mut form: Form,
) -> Answer {
    let (queue, mut item) = item::find(&visit, &names).await?;
    // Someone may have paid it by hand meanwhile, and said so in a review.
    if form.get("version") != item.version.to_string() || item.state() != ItemState::Error {
        form.catch_up(&stored(&item));
        form.refuse("", CHANGED);
    } else {
        let input = input::edited(&item, &mut form);
        if form.is_sound() && save_and_retry(&visit, &mut item, input, &mut form).await {
            let notice = format!("{} is queued again.", show::title(&item));
            return Ok(done(&paths::item(&queue, &item.id), notice));
        }
    }
    Ok(item::page(&visit, &queue, &item, Some(form)).await?.into_response())
}

/// Returns whether both were done. If not, the form says why.
async fn save_and_retry(visit: &Visit, item: &mut Item, input: String, form: &mut Form) -> bool {
    let is_corrected = input != item.input;
    if is_corrected {
        match items::update(&visit.client, Item { input, ..item.clone() }, vec!["input".into()])
            .await
        {
            Ok(saved) => *item = saved,
            Err(status) => {
                let name = input::at_fault(item, &status);
                form.refuse_as(status, |path| name.as_deref().filter(|_| path == "item.input"));
                return false;
            }
        }
    }
    let selection = ItemSelection {
        queue: item.queue.clone(),
        ids: vec![item.id.clone()],
        notes: form.get("notes").to_owned(),
        ..ItemSelection::default()
    };
    let retry = Deed::Retry { include_processed: false, on_hold: false };
    let problem = match retry.call(&visit.client, selection).await {
        Ok(report) => match report.refusals.into_values().next() {
            Some(refusal) => refusal.message,
            None => return true,
        },
        Err(status) if !is_corrected => {
            form.refuse_as(status, |_| None);
            return false;
        }
        Err(status) => status.message().to_owned(),
    };
    let saved = if is_corrected { "the correction was saved, but " } else { "" };
    form.catch_up(&stored(item));
    form.refuse("", format!("{saved}the item was not retried: {problem}"));
    false
}
