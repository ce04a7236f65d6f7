//! Adding an item, and editing one.

use axum::{Extension, extract::Path, response::IntoResponse};
use maud::{Markup, html};
use uuid::Uuid;

use super::{input, item};
use crate::{
    domain::Permission,
    files::Zone,
    http::console::{
        Answer, Visit,
        form::{Form, digest},
        layout::Page,
        paths, payload,
        session::done,
        show,
    },
    proto::{CreateItemRequest, Item, NewItem, Queue},
    ui::{format, items, queues, values},
};

/// Fields are named as the API's are.
fn field_for(path: &str) -> Option<&'static str> {
    const FIELDS: [&str; 10] = [
        "reference",
        "name",
        "input",
        "priority",
        "tags",
        "defer_time",
        "due_time",
        "expire_time",
        "notes",
        "ordering_key",
    ];
    let name = path.trim_start_matches("item.").split('[').next();
    FIELDS.into_iter().find(|own| Some(*own) == name)
}

fn stored(item: &Item, zone: Zone) -> Vec<(String, String)> {
    let fields = [
        ("name", item.name.clone()),
        ("priority", format::priority(item.priority)),
        ("tags", item.tags.join("\n")),
        ("defer_time", format::time_in(item.defer_time, zone)),
        ("due_time", format::time_in(item.due_time, zone)),
        ("expire_time", format::time_in(item.expire_time, zone)),
        ("notes", String::new()),
    ];
    fields.map(|(name, value)| (name.to_owned(), value)).into()
}

/// The input is edited key by key, unless someone asks for its whole text.
fn is_by_key(item: &Item, form: &Form) -> bool {
    form.get("as") != "text" && payload::members(&item.input).is_some()
}

fn stored_input(item: &Item, form: &Form) -> Vec<(String, String)> {
    if is_by_key(item, form) {
        input::stored(item)
    } else {
        vec![("input".into(), item.input.clone())]
    }
}

/// Tells whether a form still has the fields that the input calls for.
fn shape(input: &[(String, String)]) -> String {
    digest(&Vec::from_iter(input.iter().map(|(name, _)| name.as_str())).join("\n"))
}

fn edited_input(item: &Item, form: &mut Form) -> String {
    let stored = stored_input(item, form);
    if form.get("shape") != shape(&stored) {
        form.catch_up(&stored);
        form.refuse("", "someone changed the input's keys meanwhile; check it, and save again");
    } else if is_by_key(item, form) {
        return input::edited(item, form);
    } else if form.is_edited("input", &item.input) {
        return payload::edited(form, "input", &item.input);
    }
    item.input.clone()
}

fn read(form: &mut Form, zone: Zone) -> NewItem {
    NewItem {
        tags: form.lines("tags"),
        id: form.get("id").to_owned(),
        name: form.get("name").trim().to_owned(),
        reference: form.get("reference").trim().to_owned(),
        input: form.get("input").to_owned(),
        ordering_key: form.get("ordering_key").trim().to_owned(),
        notes: form.get("notes").to_owned(),
        on_hold: form.has("on_hold"),
        priority: form.read("priority", values::priority).unwrap_or_default(),
        defer_time: form.read("defer_time", |text| values::future_time(text, zone)),
        due_time: form.read("due_time", |text| values::deadline(text, zone)),
        expire_time: form.read("expire_time", |text| values::deadline(text, zone)),
    }
}

fn whole_input(form: &Form) -> Markup {
    form.field("input", "Input")
        .placeholder(r#"{"Supplier": "Contoso", "Amount": 120.50}"#)
        .lines(6)
}

fn fields(visit: &Visit, form: &Form, input: Markup) -> Markup {
    html! {
        (form.field("name", "Name").hint("A label for people.").text())
        (input)
        .grid {
            (form.field("defer_time", "Not before").text())
            (form.field("due_time", "Due").text())
            (form.field("expire_time", "Expires").text())
        }
        p.note {
            "Write 2031-03-04, 2031-03-04 08:00, or 2h for two hours from now. The zone is "
            (visit.time_zone.name()) "."
        }
        .grid {
            (form.field("priority", "Priority")
                .placeholder("Normal")
                .hint("High, Normal, Low or a number.")
                .text())
            (form.field("tags", "Tags").hint("One on each line.").lines(1))
        }
        (form.field("notes", "Note").hint("For the worker, and the item's history.").text())
    }
}

pub async fn new(Extension(visit): Extension<Visit>, Path(name): Path<String>) -> Answer<Page> {
    visit.require(Permission::CreateItems)?;
    let mut form = Form::default();
    // So that a form that is sent twice adds one item.
    form.set("id", &Uuid::now_v7().to_string());
    Ok(new_page(&visit, &queues::get(&visit.client, &name).await?, &form))
}

fn new_page(visit: &Visit, queue: &Queue, form: &Form) -> Page {
    let content = html! {
        form.card.stack method="post" action={ (paths::queue(queue)) "/add" } {
            (form.alert())
            (form.hidden(|name| name == "id"))
            (form.field("reference", "Reference")
                .hint("Your own key for it, such as an invoice number.")
                .text())
            (fields(visit, form, whole_input(form)))
            (form.field("ordering_key", "Ordering key")
                .hint("Items with the same key run one at a time, oldest first.")
                .text())
            (form.field("on_hold", "Add it on hold").tick())
            .buttons { button.primary { "Add item" } a href=(paths::queue(queue)) { "Go back" } }
        }
    };
    Page::narrow("Add an item", content).under_queue(queue).status(form.status())
}

pub async fn add(
    Extension(visit): Extension<Visit>,
    Path(name): Path<String>,
    mut form: Form,
) -> Answer {
    let queue = queues::get(&visit.client, &name).await?;
    let item = read(&mut form, visit.zone());
    if form.is_sound() {
        let reference = item.reference.clone();
        let request =
            CreateItemRequest { queue: queue.id.clone(), item: Some(item), skip_duplicate: false };
        match visit.client.items().create_item(request).await.map(tonic::Response::into_inner) {
            Ok(reply) => {
                let item = reply.item.unwrap_or_default();
                if !reply.input_differs && item.reference == reference {
                    let notice =
                        if reply.created { "Added the item." } else { "It was added already." };
                    return Ok(done(&paths::item(&queue, &item.id), notice));
                }
                form.set("id", &Uuid::now_v7().to_string());
                let earlier = show::title(&item);
                form.refuse(
                    "",
                    format!(
                        "this form has added {earlier} already; send it again to add another item"
                    ),
                );
            }
            Err(status) => form.refuse_as(status, field_for),
        }
    }
    Ok(new_page(&visit, &queue, &form).into_response())
}

pub async fn show(
    Extension(visit): Extension<Visit>,
    Path(names): Path<(String, String)>,
    given: Form,
) -> Answer<Page> {
    visit.require(Permission::ChangeItems)?;
    let (queue, item) = item::find(&visit, &names).await?;
    let mut form =
        Form::showing(&[stored(&item, visit.zone()), stored_input(&item, &given)].concat());
    form.set("as", given.get("as"));
    Ok(edit_page(&visit, &queue, &item, &form))
}

fn edit_page(visit: &Visit, queue: &Queue, item: &Item, form: &Form) -> Page {
    let path = paths::item(queue, &item.id);
    let input = html! {
        @if is_by_key(item, form) {
            fieldset.keys {
                legend { "Input" }
                .stack.correction {
                    (input::fields(item, form))
                    .buttons { a href={ (path) "/edit?as=text" } { "Edit as text" } }
                }
            }
        } @else { (whole_input(form)) }
    };
    let content = html! {
        form.card.stack method="post" action={ (path) "/edit" } {
            (form.alert())
            (form.hidden(|name| name == "as"))
            input type="hidden" name="shape" value=(shape(&stored_input(item, form)));
            (fields(visit, form, input))
            .buttons { button.primary { "Save" } a href=(path) { "Go back" } }
        }
    };
    let page = Page::narrow("Edit the item", content).under_queue(queue);
    page.under(&show::title(item), path).status(form.status())
}

pub async fn save(
    Extension(visit): Extension<Visit>,
    Path(names): Path<(String, String)>,
    mut form: Form,
) -> Answer {
    let (queue, item) = item::find(&visit, &names).await?;
    let mut edited = form.edits(&stored(&item, visit.zone()));
    // A time that was left alone may be one that daylight saving repeats.
    let mut edits = form.clone();
    edits.values.retain(|(name, _)| edited.contains(name));
    let NewItem { name, priority, tags, defer_time, due_time, expire_time, notes, .. } =
        read(&mut edits, visit.zone());
    let mut form = edits.with_values(form.values);
    let input = edited_input(&item, &mut form);
    edited.extend((input != item.input).then(|| "input".to_owned()));
    let path = paths::item(&queue, &item.id);
    if edited.is_empty() && form.is_sound() {
        return Ok(done(&path, "Nothing was changed."));
    } else if form.is_sound() {
        let wanted = Item {
            name,
            input,
            priority,
            tags,
            defer_time,
            due_time,
            expire_time,
            notes,
            ..item.clone()
        };
        match items::update(&visit.client, wanted, edited).await {
            Ok(_) => return Ok(done(&path, "Saved the changes.")),
            Err(status) if is_by_key(&item, &form) => {
                let key = input::at_fault(&item, &status);
                form.refuse_as(status, |path| match path {
                    "item.input" => key.as_deref(),
                    _ => field_for(path),
                });
            }
            Err(status) => form.refuse_as(status, field_for),
        }
    }
    Ok(edit_page(&visit, &queue, &item, &form).into_response())
}
