//! API keys. Only their hashes are kept.

use std::sync::Arc;

use rand::distr::{Alphanumeric, SampleString};
use sha2::{Digest, Sha256};

use super::{Queue, Result, Role, Time, field};

/// Lets people and secret scanners recognise a key.
const PREFIX: &str = "wq_";
/// 256 bits. Nobody can guess that many, so the hash need be neither salted nor slow.
const RANDOM_CHARS: usize = 43;
const MAX_NAME_CHARS: usize = 100;
const MAX_QUEUES: usize = 1000;

#[derive(Debug)]
pub struct ApiKey {
    pub hash: KeyHash,
    pub name: Arc<str>,
    pub role: Role,
    /// Folded names, in order. Empty for every queue.
    pub queues: Vec<String>,
    pub create_time: Time,
    pub revoke_time: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KeyHash(pub [u8; 32]);

impl KeyHash {
    /// `None` if no key looks like this.
    pub fn of(secret: &str) -> Option<Self> {
        let random = secret.strip_prefix(PREFIX)?;
        (random.len() == RANDOM_CHARS).then(|| Self(Sha256::digest(secret).into()))
    }
}

impl ApiKey {
    /// A new key, and the secret that its bearer sends.
    pub fn generate(
        name: &str,
        role: Role,
        queues: &[String],
        now: Time,
    ) -> Result<(Self, String)> {
        field::required_label("name", name, MAX_NAME_CHARS)?;
        field::at_most("queues", queues, MAX_QUEUES)?;
        let mut queues: Vec<_> = queues.iter().map(|name| Queue::fold_name(name)).collect();
        queues.sort_unstable();
        queues.dedup();
        let secret =
            PREFIX.to_owned() + &Alphanumeric.sample_string(&mut rand::rng(), RANDOM_CHARS);
        let hash = KeyHash::of(&secret).expect("it has the form of a key");
        let key =
            Self { hash, name: name.into(), role, queues, create_time: now, revoke_time: None };
        Ok((key, secret))
    }

    pub fn is_named(&self, name: &str) -> bool {
        unicase::eq(&*self.name, name)
    }

    /// A name is free again once its key is revoked.
    pub fn holds_name(&self, name: &str) -> bool {
        self.revoke_time.is_none() && self.is_named(name)
    }
}
