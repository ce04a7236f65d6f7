//! Turns each case into one test for each store.

use std::{env, panic, process::ExitCode, sync::Arc, thread, time::Duration};

use futures_util::{FutureExt, future::LocalBoxFuture};
use libtest_mimic::{Arguments, Completion, Failed, Trial};

use super::{database::Database, postgres::Postgres, world::World};

/// Only there to end a case that hangs.
const CASE_LIMIT: Duration = Duration::from_secs(300);

type Body = for<'a> fn(&'a World) -> LocalBoxFuture<'a, ()>;

pub struct Case {
    pub name: &'static str,
    /// The one store that the case makes sense on, if not both.
    pub only: &'static str,
    pub body: Body,
}

/// Registers a topic's cases; one that is left out is dead code, which CI refuses.
/// `name @ postgres` or `name @ sqlite` keeps a case to that store.
macro_rules! cases {
    ($($name:ident $(@ $store:ident)?),* $(,)?) => {
        pub const CASES: &[runner::Case] = &[$(runner::Case {
            name: concat!(module_path!(), "::", stringify!($name)),
            only: stringify!($($store)?),
            body: |world| Box::pin($name(world)),
        }),*];
    };
}

pub struct Skipped(pub &'static str);

/// Ends a case that this machine cannot run. It is ignored, unless `CI` is set.
pub fn skip(reason: &'static str) -> ! {
    assert!(env::var_os("CI").is_none(), "{reason}");
    panic::resume_unwind(Box::new(Skipped(reason)))
}

pub fn run(topics: &[&'static [Case]]) -> ExitCode {
    let arguments = Arguments::from_args();
    let postgres = Arc::new(Postgres::find());
    let skip_postgres = !postgres.is_installed() && env::var_os("CI").is_none();

    let mut trials = Vec::new();
    for (store, cluster) in [("sqlite", None), ("postgres", Some(&postgres))] {
        for case in topics.iter().copied().flatten() {
            if !["", store].contains(&case.only) {
                continue;
            }
            let name = case.name.replacen(env!("CARGO_CRATE_NAME"), store, 1);
            let ignored = cluster.is_some() && skip_postgres;
            let cluster = cluster.cloned();
            let trial =
                Trial::ignorable_test(name.clone(), move || run_case(name, case.body, cluster));
            trials.push(trial.with_ignored_flag(ignored));
        }
    }

    let conclusion = libtest_mimic::run(&arguments, trials);
    postgres.stop();
    conclusion.exit_code()
}

/// The thread has the case's name so that a panic in a helper still says which case it was.
fn run_case(
    name: String,
    body: Body,
    postgres: Option<Arc<Postgres>>,
) -> Result<Completion, Failed> {
    let thread = thread::Builder::new().name(name).stack_size(16 << 20);
    let handle = thread.spawn(move || runtime().block_on(in_a_new_world(body, postgres)))?;
    let Err(cause) = handle.join() else { return Ok(Completion::Completed) };
    let skipped = cause.downcast::<Skipped>().unwrap_or_else(|cause| panic::resume_unwind(cause));
    Ok(Completion::ignored_with(skipped.0))
}

pub fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap()
}

async fn in_a_new_world(body: Body, postgres: Option<Arc<Postgres>>) {
    let world = World::new(Database::create(postgres).await);
    let case = panic::AssertUnwindSafe(body(&world)).catch_unwind();
    let outcome = tokio::time::timeout(CASE_LIMIT, case).await;
    world.end().await;
    if let Err(cause) = outcome.expect("the case hung") {
        panic::resume_unwind(cause);
    }
}
