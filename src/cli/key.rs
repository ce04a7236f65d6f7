//! `workqueue key`. It opens the database itself, so whoever can do that decides who gets in.

use anyhow::{Context, bail, ensure};
use clap::builder::{PossibleValue, TypedValueParser};
use prost_types::Timestamp;
use serde_json::{Value, json};

use super::{
    database::{self, DatabaseArgs},
    format,
    output::{self, OutputArgs},
};
use crate::{
    domain::{ApiKey, Error, KeyHash, QueueRef, Role, Time, field::quote},
    repository::{Purpose, Store},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,

    #[command(flatten, next_help_heading = "Common options")]
    database: DatabaseArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Create a key and print it, this once; from the first key on, every call needs one
    Create {
        /// Who or what will use it; items' history shows this
        name: String,
        /// What it may do; every role may read
        #[arg(long, ignore_case = true, value_parser = role_parser())]
        role: Role,
        /// Limit it to this queue; repeat it for several [default: every queue]
        #[arg(long = "queue", value_name = "QUEUE")]
        queues: Vec<String>,
    },
    /// List the keys, with those that are revoked
    List(OutputArgs),
    /// End a key, on every replica within 5 seconds
    Revoke {
        /// The key's name, or the key itself
        name: String,
    },
}

fn role_parser() -> impl TypedValueParser<Value = Role> {
    let help = |role| match role {
        Role::Reader => "Gets, lists, watches and saves cursors",
        Role::Producer => "Creates items",
        Role::Worker => "Takes items and reports their outcomes",
        Role::Operator => "Does all that, changes items and pauses queues",
        Role::Admin => "Also deletes items and manages queues",
    };
    let roles = Role::ALL.map(|role| PossibleValue::new(role.name()).help(help(role)));
    clap::builder::PossibleValuesParser::new(roles).try_map(|name| name.parse::<Role>())
}

pub fn run(Args { command, database }: Args) -> anyhow::Result<()> {
    database::run(async {
        let store = open(&database, matches!(command, Command::Create { .. })).await?;
        let result = match command {
            Command::Create { name, role, queues } => create(&store, &name, role, &queues).await,
            Command::List(output) => list(&store, output).await,
            Command::Revoke { name } => revoke(&store, &name).await,
        };
        store.close().await;
        result
    })
}

/// It upgrades no store, since that could shut out the servers that are running on it.
async fn open(database: &DatabaseArgs, may_be_new: bool) -> anyhow::Result<Store> {
    let store = database.connect(if may_be_new { Purpose::Change } else { Purpose::Read }).await?;
    let version = async { store.snapshot().await?.schema_version().await }.await;
    if version.with_context(|| format!("cannot open the {}", store.location()))? > 0 {
        return Ok(store);
    }
    // A mistyped name must not pass for the store of a running server.
    ensure!(may_be_new, "the {} has no workqueue store; check --database", store.location());
    output::note(format!(
        "Starting a new store in the {}. If a server is already running, it uses another, and \
         will not know this key: check --database.",
        store.location()
    ));
    store.migrated().await
}

async fn create(store: &Store, name: &str, role: Role, queues: &[String]) -> anyhow::Result<()> {
    let transaction = store.lock_keys().await?;
    let existing = transaction.api_keys().await?;
    ensure!(
        !existing.iter().any(|key| key.holds_name(name)),
        "a key named {} already exists; choose another name, or revoke that one first",
        quote(name)
    );
    let mut names = Vec::new();
    for given in queues {
        let queue = QueueRef::parse("--queue", given)?;
        names.push(match (transaction.queue(&queue).await, queue) {
            (Ok(queue), _) => queue.name,
            (Err(Error::QueueNotFound(_)), QueueRef::Name(name)) => {
                output::note(format!("There is no queue {} yet.", quote(&name)));
                name
            }
            (Err(error), _) => return Err(error.into()),
        });
    }
    let (key, secret) = ApiKey::generate(name, role, &names, transaction.now().await?)?;
    transaction.add_key(&key).await?;
    transaction.commit().await?;

    // Unlike other results, this one is missed if nothing reads it.
    if let Err(error) = output::print(secret) {
        bail!("the key was created but could not be printed ({error}); revoke it");
    }
    output::note(format!(
        "Created the {role} key {} in the {}. It cannot be shown again.",
        quote(name),
        store.location()
    ));
    if existing.is_empty() {
        output::note("Every call now needs a key: set WORKQUEUE_API_KEY, or pass --api-key.");
    }
    Ok(())
}

async fn list(store: &Store, output: OutputArgs) -> anyhow::Result<()> {
    let keys = store.snapshot().await?.api_keys().await?;
    output.show(json!({ "keys": Vec::from_iter(keys.iter().map(to_json)) }), || {
        if keys.is_empty() {
            return format!("The {} has no keys, so calls need none.", store.location());
        }
        let rows = Vec::from_iter(keys.iter().map(to_row));
        output::table(["NAME", "ROLE", "REVOKED", "QUEUES", "CREATED"], &rows)
    })
}

fn to_json(key: &ApiKey) -> Value {
    let time = |time: Time| time.to_string();
    json!({
        "name": &*key.name,
        "role": key.role.name(),
        "queues": key.queues,
        "createTime": time(key.create_time),
        "revokeTime": key.revoke_time.map(time),
    })
}

fn to_row(key: &ApiKey) -> [String; 5] {
    [
        key.name.to_string(),
        key.role.to_string(),
        format::time(key.revoke_time.map(Timestamp::from)),
        if key.queues.is_empty() { "(all)".to_owned() } else { key.queues.join(", ") },
        format::time(Some(key.create_time.into())),
    ]
}

async fn revoke(store: &Store, name: &str) -> anyhow::Result<()> {
    let transaction = store.lock_keys().await?;
    let keys = transaction.api_keys().await?;
    let hash = KeyHash::of(name.trim());
    let named = keys.iter().filter(|key| key.is_named(name) || Some(key.hash) == hash);
    // What was given is not repeated, since it may be a key.
    let key = named.min_by_key(|key| key.revoke_time).with_context(|| {
        format!("the {} has no such key; see `workqueue key list`", store.location())
    })?;
    if key.revoke_time.is_some() {
        return output::print(format!("The key {} was already revoked.", quote(&key.name)));
    }
    transaction.revoke_key(key.hash, transaction.now().await?).await?;
    transaction.commit().await?;
    output::print(format!("Revoked the key {}.", quote(&key.name)))
}
