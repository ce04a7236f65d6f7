//! The rules that are lists of named entries. Each entry is added, edited and removed by itself.

use axum::{
    Extension,
    extract::Path,
    http::StatusCode,
    response::IntoResponse,
    routing::{MethodRouter, get},
};
use maud::{Markup, html};

use crate::{
    domain::Permission,
    http::console::{
        Answer, Console, Visit, form::Form, layout::Page, paths, session::done, show,
        trouble::Trouble,
    },
    proto::Queue,
    ui::queues,
};

/// Its fields are named as the API's are.
pub trait Entry: Clone + Default + Send + Sync + 'static {
    const NOUN: &str;
    const PURPOSE: &str;

    fn all(queue: &mut Queue) -> &mut Vec<Self>;
    /// What the form for a new one starts from.
    fn suggested(visit: &Visit) -> Self;
    fn name(&self) -> &str;
    fn summary(&self) -> String;
    fn stored(&self) -> Vec<(String, String)>;
    fn fields(form: &Form) -> Markup;
    /// What has no field stays as it is.
    fn read(&mut self, form: &mut Form);
}

/// The parameter that names the entry as it is stored. A new one has none.
const OF: &str = "of";

fn plural<T: Entry>() -> String {
    format!("{}s", T::NOUN)
}

fn path<T: Entry>(queue: &Queue) -> String {
    format!("{}/{}", paths::queue(queue), plural::<T>())
}

fn rules_path(queue: &Queue) -> String {
    format!("{}/rules", paths::queue(queue))
}

fn place<T: Entry>(entries: &[T], form: &Form) -> Option<usize> {
    entries.iter().position(|entry| entry.name() == form.get(OF))
}

pub fn route<T: Entry>() -> MethodRouter<Console> {
    get(show::<T>).post(save::<T>)
}

pub fn list<T: Entry>(visit: &Visit, queue: &Queue) -> Markup {
    let (path, may_change) = (path::<T>(queue), visit.may(Permission::ManageQueues));
    let entries = std::mem::take(T::all(&mut queue.clone()));
    html! {
        section.card.stack {
            h2 { (show::label(&plural::<T>())) }
            @if entries.is_empty() { p.quiet { "None. " (T::PURPOSE) } }
            @for entry in &entries {
                div {
                    @if may_change {
                        a href=(paths::with_query(&path, &[(OF, entry.name())])) { (entry.name()) }
                    } @else { b { (entry.name()) } }
                    p.note { (entry.summary()) }
                }
            }
            @if may_change { .buttons { a.button href=(path) { "Add a " (T::NOUN) } } }
        }
    }
}

async fn show<T: Entry>(
    Extension(visit): Extension<Visit>,
    Path(name): Path<String>,
    given: Form,
) -> Answer<Page> {
    visit.require(Permission::ManageQueues)?;
    let mut queue = queues::get(&visit.client, &name).await?;
    let entries = T::all(&mut queue);
    let mut form = match place(entries, &given) {
        Some(index) => Form::showing(&entries[index].stored()),
        None if given.has(OF) => {
            let message = format!("the queue has no such {}", T::NOUN);
            return Err(Trouble::new(StatusCode::NOT_FOUND, message));
        }
        None => Form::showing(&T::suggested(&visit).stored()),
    };
    form.set(OF, given.get(OF));
    Ok(page::<T>(&queue, &form))
}

fn page<T: Entry>(queue: &Queue, form: &Form) -> Page {
    let content = html! {
        form.card.stack method="post" action=(path::<T>(queue)) {
            (form.alert())
            (form.hidden(|name| name == OF))
            p.quiet { (T::PURPOSE) }
            (form.field("name", "Name").text())
            (T::fields(form))
            .buttons {
                button.primary { "Save" }
                a href=(rules_path(queue)) { "Go back" }
                @if form.has(OF) {
                    button.quiet.last name="remove" value="true" { "Remove this " (T::NOUN) }
                }
            }
        }
    };
    let title = format!("{} {}", if form.has(OF) { "Edit the" } else { "Add a" }, T::NOUN);
    let page = Page::narrow(&title, content).under_queue(queue);
    page.under("Rules", rules_path(queue)).status(form.status())
}

async fn save<T: Entry>(
    Extension(visit): Extension<Visit>,
    Path(name): Path<String>,
    mut form: Form,
) -> Answer {
    let queue = queues::get(&visit.client, &name).await?;
    let mut wanted = queue.clone();
    let index = change(T::all(&mut wanted), &mut form);
    if form.is_sound() {
        match queues::update(&visit.client, wanted, vec![plural::<T>()]).await {
            Ok(_) => {
                let verb = if form.has("remove") { "Removed" } else { "Saved" };
                return Ok(done(&rules_path(&queue), format!("{verb} the {}.", T::NOUN)));
            }
            Err(status) => {
                let own = index.map(|index| format!("queue.{}[{index}].", plural::<T>()));
                let fields = T::default().stored();
                form.refuse_as(status, |path| {
                    let path = path.strip_prefix(own.as_ref()?)?.split('[').next()?;
                    fields.iter().map(|(name, _)| name.as_str()).find(|it| it.starts_with(path))
                });
            }
        }
    }
    Ok(page::<T>(&queue, &form).into_response())
}

/// Returns the place of the entry, unless it is gone.
fn change<T: Entry>(entries: &mut Vec<T>, form: &mut Form) -> Option<usize> {
    if form.has("remove") {
        entries.retain(|entry| entry.name() != form.get(OF));
        return None;
    }
    let index = match place(entries, form) {
        Some(index) => {
            let stored = entries[index].stored();
            form.edits(&stored);
            form.catch_up(&stored);
            index
        }
        None if form.has(OF) => {
            form.set(OF, "");
            form.refuse("", "someone removed or renamed this meanwhile; save again to add it");
            return None;
        }
        None => {
            entries.push(T::default());
            entries.len() - 1
        }
    };
    entries[index].read(form);
    Some(index)
}
