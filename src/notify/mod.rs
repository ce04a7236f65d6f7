//! Mail and webhooks. The engine decides what is sent and when; this carries it.

mod allowed_host;
#[cfg(test)]
mod fuzz;
mod letter;
mod mail;
mod relay;
mod template;
mod webhook;

use futures_util::future::BoxFuture;
use xxhash_rust::xxh3::Xxh3Default;

pub use self::{mail::Mailer, webhook::Webhooks};
use crate::{
    domain::{Error, Result},
    engine::{Courier, Parcel},
    proto::{self, notification::Target},
};

/// Each is `None` unless the operator has set it up.
pub struct Couriers {
    pub mailer: Option<Mailer>,
    pub webhooks: Option<Webhooks>,
}

impl Couriers {
    fn mailer(&self) -> Result<&Mailer> {
        let problem = "this server sends no mail; its operator must set --smtp-url and --mail-from";
        self.mailer.as_ref().ok_or_else(|| Error::invalid("email", problem))
    }

    fn webhooks(&self) -> Result<&Webhooks> {
        let problem = "this server calls no webhooks; its operator must set --webhook-allow and \
                       --webhook-secret";
        self.webhooks.as_ref().ok_or_else(|| Error::invalid("webhook_url", problem))
    }

    /// Checks again, since this replica may not be set up like the one that saved the notification.
    async fn deliver(&self, parcel: &Parcel) -> anyhow::Result<()> {
        let (id, events) = (parcel_id(parcel), crate::grpc::events(&parcel.queue, &parcel.events));
        match &parcel.notification.target {
            Some(Target::Email(email)) => self.mailer()?.send(email, &id, &events).await,
            Some(Target::WebhookUrl(url)) => self.webhooks()?.send(url, &id, &events).await,
            None => unreachable!("a saved notification has a target"),
        }
    }
}

impl Courier for Couriers {
    fn check(&self, notification: &proto::Notification) -> Result<()> {
        match &notification.target {
            Some(Target::Email(email)) => self.mailer().and(mail::check(email)).map(drop),
            Some(Target::WebhookUrl(url)) => self.webhooks()?.check(url).map(drop),
            // The queue's rules refuse it.
            None => Ok(()),
        }
    }

    fn destination(&self, notification: &proto::Notification) -> String {
        match &notification.target {
            Some(Target::WebhookUrl(url)) => {
                url.parse().map(|url| webhook::host_and_port(&url)).unwrap_or_default()
            }
            Some(Target::Email(_)) | None => "the mail relay".to_owned(),
        }
    }

    fn send<'a>(&'a self, parcel: &'a Parcel) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async { self.deliver(parcel).await.map_err(|error| format!("{error:#}")) })
    }
}

/// The same for the same events on any replica, so that a receiver can tell a repeat.
fn parcel_id(parcel: &Parcel) -> String {
    let mut hash = Xxh3Default::new();
    hash.update(parcel.queue.id.as_bytes());
    hash.update(parcel.notification.name.as_bytes());
    for shown in &parcel.events {
        hash.update(&shown.event.sequence.to_be_bytes());
        // After a restore, sequence numbers are used again for other events.
        hash.update(&shown.event.time.to_be_bytes());
    }
    format!("msg_{:032x}", hash.digest128())
}
