//! The web console, over HTTP. `.ci/check-console` covers what needs a real browser.

pub mod actions;
pub mod entries;
pub mod files;
pub mod forms;
pub mod pages;
pub mod safety;

use std::{cell::RefCell, collections::BTreeMap, net::SocketAddr};

use axum::http::{HeaderMap, Method};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::support::*;

fn encoded(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

fn path_of(q: &TestQueue, rest: &str) -> String {
    format!("/queues/{}{rest}", encoded(&q.name))
}

/// It keeps cookies and follows redirects.
struct Browser {
    address: SocketAddr,
    cookies: RefCell<BTreeMap<String, String>>,
}

impl Browser {
    async fn of(w: &World) -> Self {
        Self { address: w.api().await.address(), cookies: RefCell::default() }
    }

    fn in_zone(self, zone: &str) -> Self {
        self.cookies.borrow_mut().insert("workqueue_zone".into(), zone.into());
        self
    }

    fn call(&self, path: &str, body: impl Into<axum::body::Body>) -> HttpCall {
        let cookies = self.cookies.borrow();
        let cookies = Vec::from_iter(cookies.iter().map(|(name, value)| format!("{name}={value}")));
        HttpCall::new(self.address, path, body).header("cookie", &cookies.join("; "))
    }

    /// As a page of the console would send it.
    fn form_call(&self, path: &str, fields: &[(&str, &str)]) -> HttpCall {
        self.call(path, serde_urlencoded::to_string(fields).unwrap())
            .header("content-type", "application/x-www-form-urlencoded")
            .header("origin", &format!("http://{}", self.address))
    }

    async fn get(&self, path: &str) -> Page {
        self.follow(self.call(path, "").method(Method::GET)).await
    }

    async fn post(&self, path: &str, fields: &[(&str, &str)]) -> Page {
        self.follow(self.form_call(path, fields)).await
    }

    /// Sends the form that has this button, with some of its fields changed.
    async fn press(&self, page: &Page, button: &str, changes: &[(&str, &str)]) -> Page {
        let mut forms = page.html.split("<form").filter_map(|it| Some(it.split_once("</form>")?.0));
        let form = forms.find(|form| form.contains(&format!(">{button}</button>")));
        let form = form.unwrap_or_else(|| panic!("no {button:?} in {}", page.text()));
        let fields = fields_of(form);
        let kept = fields.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let kept = kept.filter(|(name, _)| changes.iter().all(|(own, _)| own != name));
        let fields = Vec::from_iter(kept.chain(changes.iter().copied()));
        self.post(&attribute(form, "action").unwrap(), &fields).await
    }

    async fn upload(&self, q: &TestQueue, file: &[u8], fields: &[(&str, &str)]) -> Page {
        let head =
            |rest: String| format!("--edge\r\nContent-Disposition: form-data; {rest}\r\n\r\n");
        let fields =
            fields.iter().map(|(name, value)| head(format!("name=\"{name}\"")) + value + "\r\n");
        let start =
            String::from_iter(fields) + &head("name=\"file\"; filename=\"march.csv\"".into());
        let body = [start.as_bytes(), file, b"\r\n--edge--\r\n"].concat();
        let call = self.call(&path_of(q, "/upload"), body);
        let call = call.header("content-type", "multipart/form-data; boundary=edge");
        self.follow(call.header("origin", &format!("http://{}", self.address))).await
    }

    async fn follow(&self, mut call: HttpCall) -> Page {
        loop {
            let reply = call.send().await;
            for line in reply.headers.get_all("set-cookie") {
                let cookie = cookie::Cookie::parse(line.to_str().unwrap()).unwrap();
                self.cookies.borrow_mut().insert(cookie.name().into(), cookie.value().into());
            }
            self.cookies.borrow_mut().retain(|_, value| !value.is_empty());
            let Some(next) = reply.headers.get("location") else {
                let (status, headers) = (reply.status, reply.headers.clone());
                return Page { status, headers, html: reply.text().await };
            };
            call = self.call(next.to_str().unwrap(), "").method(Method::GET);
        }
    }
}

struct Page {
    status: u16,
    headers: HeaderMap,
    html: String,
}

impl Page {
    fn text(&self) -> String {
        text_of(&self.html)
    }

    #[track_caller]
    fn says(&self, status: u16, words: &str) -> &Self {
        let text = self.text();
        assert!(
            self.status == status && text.contains(words),
            "{words:?}? {}: {text}",
            self.status
        );
        self
    }

    #[track_caller]
    fn lacks(&self, words: &str) -> &Self {
        assert!(!self.text().contains(words), "{words:?} is in {}", self.text());
        self
    }

    /// The refusal is beside the field, which still has what was typed.
    #[track_caller]
    fn refuses(&self, name: &str, typed: &str, words: &str) {
        let note = self.html.split(&format!("id=\"note-field-{name}\">")).nth(1);
        let note = text_of(note.unwrap_or_default().split("</div>").next().unwrap());
        assert!(self.status >= 400 && note.contains(words), "{note:?} in {}", self.text());
        assert_eq!(self.value(name), typed);
    }

    fn value(&self, name: &str) -> String {
        fields_of(&self.html).into_iter().find(|(own, _)| own == name).unwrap().1
    }

    fn link(&self, text: &str) -> String {
        let mut links = self.html.split("<a").filter_map(|it| Some(it.split_once("</a>")?.0));
        let link = links.find(|link| text_of(&format!("<{link}")) == text);
        attribute(link.unwrap_or_else(|| panic!("no {text:?} in {}", self.text())), "href").unwrap()
    }

    /// The ids of the listed items.
    fn rows(&self) -> Vec<&str> {
        self.html.split("<tr id=\"item-").skip(1).map(|row| &row[..36]).collect()
    }
}

fn unescaped(html: &str) -> String {
    html.replace("&lt;", "<").replace("&gt;", ">").replace("&quot;", "\"").replace("&amp;", "&")
}

fn text_of(html: &str) -> String {
    let pieces = html.split('<').map(|piece| piece.split_once('>').map_or(piece, |it| it.1));
    unescaped(&Vec::from_iter(pieces.flat_map(str::split_whitespace)).join(" "))
}

/// Of the tag that the text begins in.
fn attribute(html: &str, name: &str) -> Option<String> {
    let value = html.split('>').next()?.split(&format!(" {name}=\"")).nth(1)?;
    value.split('"').next().map(unescaped)
}

fn fields_of(html: &str) -> Vec<(String, String)> {
    let inputs = html.split("<input").skip(1).filter_map(|rest| {
        let is_unticked =
            attribute(rest, "type")? == "checkbox" && !rest.split('>').next()?.contains(" checked");
        attribute(rest, "name").zip(attribute(rest, "value")).filter(|_| !is_unticked)
    });
    let areas = html.split("<textarea").skip(1).filter_map(|rest| {
        let text = rest.split_once(">\n")?.1.split('<').next()?;
        Some((
            attribute(rest, "name")?,
            unescaped(text).replace("\r\n", "\n").replace('\n', "\r\n"),
        ))
    });
    let selects = html.split("<select").skip(1).filter_map(|rest| {
        let options = Vec::from_iter(rest.split("</select>").next()?.split("<option").skip(1));
        let chosen = options.iter().find(|it| it.contains("\" selected>")).or(options.first())?;
        attribute(rest, "name").zip(attribute(chosen, "value"))
    });
    inputs.chain(areas).chain(selects).collect()
}

async fn failed(q: &TestQueue, item: NewItem) -> Item {
    q.report(&q.start(item).await, fail!(no_retry = true)).await
}
