//! The list on a queue's page.

use maud::{Markup, html};
use tonic::{Code, Status};

use super::{act, overview, question};
use crate::{
    domain::Permission,
    http::console::{
        Visit,
        form::Form,
        paths,
        search::{self, AT_ITEMS, Search, is_filter},
        show,
    },
    proto::{
        Item, ItemFilter, ItemOrder, ItemState, ListItemsRequest, ListItemsResponse, Queue,
        QueueStats,
    },
    ui::format,
};

const PAGE_SIZE: i32 = 50;
/// A URL has the tokens of so many pages, so that Previous can go back through them.
/// A longer search is left to the first live update, so that the page shows at once.
const FIRST_LOOK: prost_types::Duration = prost_types::Duration { seconds: 0, nanos: 40_000_000 };
const PAGES_KEPT: usize = 20;
const TITLE_CHARS: usize = 80;
const REMARK_CHARS: usize = 120;
const FORMATS: [(&str, &str); 3] = [("xlsx", "Excel"), ("csv", "CSV"), ("jsonl", "JSON Lines")];

/// `None` if the form has been given a refusal.
pub async fn find(
    visit: &Visit,
    queue: &Queue,
    filter: ItemFilter,
    form: &mut Form,
) -> Result<Option<ListItemsResponse>, Status> {
    let order = if is_oldest_first(form) { ItemOrder::OldestFirst } else { ItemOrder::NewestFirst };
    let request = ListItemsRequest {
        queue: queue.id.clone(),
        filter: Some(filter),
        order: order.into(),
        page_size: PAGE_SIZE,
        page_token: form.all("page").last().unwrap_or_default().to_owned(),
        omit_payloads: true,
        search_time: (!visit.is_update).then_some(FIRST_LOOK),
    };
    match visit.client.items().list_items(request).await {
        Err(status) if status.code() == Code::InvalidArgument => {
            form.refuse_as(status, |_| None);
            Ok(None)
        }
        reply => Ok(Some(reply?.into_inner())),
    }
}

fn is_partial(found: &ListItemsResponse) -> bool {
    found.items.len() < PAGE_SIZE as usize && !found.next_page_token.is_empty()
}

fn is_oldest_first(form: &Form) -> bool {
    form.get("order") == "oldest"
}

pub fn view(
    visit: &Visit,
    search: &Search,
    stats: &QueueStats,
    found: Option<&ListItemsResponse>,
) -> Markup {
    let total: i64 = overview::states(stats).map(|(_, count)| count).sum();
    // They are of the whole queue.
    let counts_apply = search::conditions(search.form).all(|(name, ..)| name == "state");
    html! {
        section #items.card.items aria-label="Items" {
            nav #tabs.tabs aria-label="States" data-live {
                @for (state, count) in [("", total)].into_iter().chain(overview::states(stats)) {
                    @let is_current = state == search.form.get("state");
                    a href=(search.in_state(state)) aria-current=[is_current.then_some("true")] {
                        @if state.is_empty() { "All" } @else { (show::label(state)) }
                        @if counts_apply { " " span { (show::count(count)) } }
                    }
                }
            }
            (search.fields())
            @if let Some(found) = found {
                (tools(visit, search))
                #list data-live data-partial[is_partial(found) && !visit.is_update] {
                    @if found.items.is_empty() { (nothing(visit, search, found, total)) } @else {
                        (table(visit, search, &found.items))
                    }
                    (pages(search, found))
                }
            }
        }
    }
}

fn tools(visit: &Visit, search: &Search) -> Markup {
    let path = paths::queue(search.queue);
    let back = search.link(|name, _| name != "page", &[]);
    let filters = search.form.hidden(is_filter);
    html! {
        .tools {
            @if visit.may(Permission::ChangeItems) {
                form #act method="post" action={ (path) "/act" } {
                    (filters)
                    input type="hidden" name="back" value=(back);
                    select name="scope" aria-label="Items to act on" {
                        option value="ticked" { "Ticked items" }
                        option value="matches" { "All matches" }
                    }
                    (act::buttons(visit, &act::DEEDS))
                }
            }
            form.download method="post" action={ (path) "/download" } {
                (filters)
                span.quiet { "Download matches" }
                @for (ending, label) in FORMATS {
                    button.quiet name="format" value=(ending) { (label) }
                }
            }
        }
    }
}

fn table(visit: &Visit, search: &Search, items: &[Item]) -> Markup {
    let is_oldest_first = is_oldest_first(search.form);
    let (sort, other) = if is_oldest_first { ("ascending", "") } else { ("descending", "oldest") };
    html! {
        table.list {
            thead { tr {
                @if visit.may(Permission::ChangeItems) {
                    td.ticks { input #tick-all type="checkbox" aria-label="Tick all on this page"; }
                }
                th { "Item" } th { "State" } th { "Remark" } th { "Priority" } th { "Due" }
                th aria-sort=(sort) {
                    a href={ (search.with("order", other)) (AT_ITEMS) } { "Created" }
                }
            } }
            tbody { @for item in items { (row(visit, search.queue, item)) } }
        }
    }
}

fn row(visit: &Visit, queue: &Queue, item: &Item) -> Markup {
    let (title, priority) = (show::title(item), format::priority(item.priority));
    html! {
        tr id={ "item-" (item.id) } data-row {
            @if visit.may(Permission::ChangeItems) {
                td.ticks {
                    input type="checkbox" form="act" name="id" value=(item.id) aria-label=(title);
                    input type="hidden" form="act" name=(question::title_of(&item.id))
                        value=(show::shortened(&title, TITLE_CHARS));
                }
            }
            th scope="row" {
                a href=(paths::item(queue, &item.id)) { bdi { (show::shortened(&title, TITLE_CHARS)) } }
                @if item.name != title {
                    " " bdi.name { (show::shortened(&item.name, TITLE_CHARS)) }
                }
            }
            td.state { (show::state(item)) }
            td.remark { (show::shortened(&remark(visit, item), REMARK_CHARS)) }
            td.priority.quiet[priority == "Normal"] { (priority) }
            td.due { (show::short_time(item.due_time, visit.zone())) " " (show::sla(item)) }
            td.created { (show::short_time(item.create_time, visit.zone())) }
        }
    }
}

/// What best explains the item's state.
fn remark(visit: &Visit, item: &Item) -> String {
    let failure = item.last_failure.as_ref().map(|it| {
        format::join([it.code.clone(), show::shortened(&it.message, REMARK_CHARS)], ": ")
    });
    let now = prost_types::Timestamp::from(std::time::SystemTime::now());
    let deferred = item.defer_time.filter(|time| time.seconds > now.seconds);
    match (item.state(), failure) {
        (ItemState::Processing, _) if !item.worker.is_empty() => format!("With {}", item.worker),
        (ItemState::Queued, failure) if deferred.is_some() => {
            let time = show::short_time(deferred, visit.zone());
            format::join([format!("Not before {time}"), failure.unwrap_or_default()], " · ")
        }
        (ItemState::Queued, Some(failure)) if item.retry_count > 0 => failure,
        (ItemState::Error, Some(failure)) => failure,
        _ => show::shortened(&item.notes, REMARK_CHARS),
    }
}

fn nothing(visit: &Visit, search: &Search, found: &ListItemsResponse, total: i64) -> Markup {
    let path = paths::queue(search.queue);
    html! {
        p.nothing {
            @if !found.next_page_token.is_empty() {
                "No match so far, but there are more items to search."
            } @else if total > 0 || search::conditions(search.form).next().is_some() {
                "No item matches. " a href=(search.only(&[])) { "Show all items" }
            } @else {
                "This queue has no items yet."
                @if visit.may(Permission::CreateItems) {
                    " " a href={ (path) "/upload" } { "Upload a spreadsheet" } " or "
                    a href={ (path) "/add" } { "add one item" } "."
                }
            }
        }
    }
}

fn pages(search: &Search, found: &ListItemsResponse) -> Markup {
    let link = |tokens: &[&str]| {
        let kept = tokens[tokens.len().saturating_sub(PAGES_KEPT)..].iter();
        search.link(|name, _| name != "page", &Vec::from_iter(kept.map(|token| ("page", *token))))
            + AT_ITEMS
    };
    let tokens = Vec::from_iter(search.form.all("page"));
    html! {
        @if !tokens.is_empty() || !found.next_page_token.is_empty() {
            nav.pages aria-label="Pages" {
                @if let Some((_, earlier)) = tokens.split_last() {
                    a href=(link(&[])) { "First page" }
                    a href=(link(earlier)) { "Previous" }
                }
                @if !found.next_page_token.is_empty() {
                    a href=(link(&[&tokens[..], &[&found.next_page_token]].concat())) {
                        @if is_partial(found) { "Search on" } @else { "Next" }
                    }
                }
            }
        }
    }
}
