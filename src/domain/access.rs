//! Who is calling, and what they may do.

use std::{fmt, str::FromStr, sync::Arc};

use super::{ApiKey, Error, Queue, Result, field::quote};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Reader,
    Producer,
    Worker,
    Operator,
    Admin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permission {
    /// Get, list, watch, and save cursors.
    Read,
    CreateItems,
    /// All of DequeueService.
    Work,
    /// Edit, hold, resume, retry, complete, cancel and review.
    ChangeItems,
    PauseQueues,
    DeleteItems,
    /// Create and delete them, change their rules, and see their webhooks' whole URLs.
    ManageQueues,
}

impl Role {
    pub const ALL: [Self; 5] =
        [Self::Reader, Self::Producer, Self::Worker, Self::Operator, Self::Admin];

    /// As it is typed and stored.
    pub fn name(self) -> &'static str {
        match self {
            Self::Reader => "reader",
            Self::Producer => "producer",
            Self::Worker => "worker",
            Self::Operator => "operator",
            Self::Admin => "admin",
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl FromStr for Role {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let role = Self::ALL.into_iter().find(|role| role.name().eq_ignore_ascii_case(name));
        role.ok_or_else(|| Error::invalid("role", format!("{} is no role", quote(name))))
    }
}

impl Permission {
    /// Those that have it, the least powerful first.
    fn roles(self) -> &'static [Role] {
        use Role::{Admin, Operator, Producer, Worker};
        match self {
            Self::Read => &Role::ALL,
            Self::CreateItems => &[Producer, Operator, Admin],
            Self::Work => &[Worker, Operator, Admin],
            Self::ChangeItems | Self::PauseQueues => &[Operator, Admin],
            Self::DeleteItems | Self::ManageQueues => &[Admin],
        }
    }

    fn deed(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::CreateItems => "create items",
            Self::Work => "work on items",
            Self::ChangeItems => "change items",
            Self::PauseQueues => "change queues",
            Self::DeleteItems => "delete items",
            Self::ManageQueues => "manage queues",
        }
    }
}

/// The bearer of a key, or anyone at all on a server that has never had one.
#[derive(Clone, Debug)]
pub struct Caller(Option<Arc<ApiKey>>);

impl Caller {
    /// May do everything.
    pub const ANONYMOUS: Self = Self(None);

    pub fn bearing(key: Arc<ApiKey>) -> Self {
        Self(Some(key))
    }

    pub fn key(&self) -> Option<&ApiKey> {
        self.0.as_deref()
    }

    /// Its key's, if it has one.
    pub fn name(&self) -> Option<&Arc<str>> {
        self.key().map(|key| &key.name)
    }

    pub fn role(&self) -> Role {
        self.key().map_or(Role::Admin, |key| key.role)
    }

    pub fn may(&self, permission: Permission) -> bool {
        permission.roles().contains(&self.role())
    }

    pub fn require(&self, permission: Permission) -> Result<()> {
        let Some(name) = self.name().filter(|_| !self.may(permission)) else { return Ok(()) };
        Err(Error::NotAllowed(format!(
            "the key {} has the role {}, and may not {}; that needs the role {}",
            quote(name),
            self.role(),
            permission.deed(),
            permission.roles()[0],
        )))
    }

    /// The folded names of its queues, in order. `None` if it has every queue.
    pub fn bounds(&self) -> Option<&[String]> {
        self.key().map(|key| &key.queues[..]).filter(|queues| !queues.is_empty())
    }

    /// Whether the queue with this name is within its bounds.
    pub fn reaches(&self, queue: &str) -> bool {
        self.bounds().is_none_or(|queues| queues.binary_search(&Queue::fold_name(queue)).is_ok())
    }

    /// It reads the same whether or not there is such a queue.
    pub fn out_of_bounds(&self, queue: &str) -> Error {
        let name = quote(self.name().map_or("", |name| name));
        Error::NotAllowed(format!("the key {name} is limited to other queues than {queue}"))
    }
}
