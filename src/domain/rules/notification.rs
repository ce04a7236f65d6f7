use crate::{
    domain::{Error, EventFilter, Result, field},
    proto::{self, EventType, notification::Target},
};

#[derive(Debug)]
pub struct Notification {
    /// With a target, and the defaults filled in.
    pub settings: proto::Notification,
    pub filter: EventFilter,
}

impl Notification {
    pub const DEFAULT_TYPES: [EventType; 2] = [EventType::ItemFailed, EventType::CircuitOpened];
    pub const DEFAULT_SUBJECT: &str = "{event} in {queue}: {name} {reference}";
    pub const DEFAULT_BODY: &str = "{event} in the queue {queue}.

Name: {name}
Reference: {reference}
Batch: {batch}
Failure: {failure}
Notes: {notes}
Retries: {retry_count}, requeues: {requeue_count}
Item id: {id}
";

    /// Whether this server can send it is for the senders to say.
    pub fn check(given: &proto::Notification) -> Result<Self> {
        let mut types = field::variants("event_types", &given.event_types)?;
        if types.is_empty() {
            types = Self::DEFAULT_TYPES.to_vec();
        }
        let filter = EventFilter::new(&types, &field::variants("error_kinds", &given.error_kinds)?);

        let mut settings = given.clone();
        settings.event_types = types.into_iter().map(Into::into).collect();
        match &mut settings.target {
            None => return Err(Error::invalid("target", "needs a webhook_url or an email")),
            Some(Target::WebhookUrl(_)) => {}
            Some(Target::Email(email)) => {
                for (template, default) in [
                    (&mut email.subject, Self::DEFAULT_SUBJECT),
                    (&mut email.body, Self::DEFAULT_BODY),
                ] {
                    if template.is_empty() {
                        default.clone_into(template);
                    }
                }
            }
        }
        Ok(Self { settings, filter })
    }

    pub fn is_mail(&self) -> bool {
        matches!(self.settings.target, Some(Target::Email(_)))
    }
}
