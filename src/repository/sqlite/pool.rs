//! Lends connections, and keeps their blocking calls off the threads that serve calls.

use std::{
    cell::Cell,
    panic::resume_unwind,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread,
};

use rusqlite::Connection;
use tokio::{
    runtime,
    sync::{OwnedSemaphorePermit, Semaphore},
    task::spawn_blocking,
};

use crate::repository::failure::Cause;

thread_local!(static MAY_BLOCK: Cell<bool> = const { Cell::new(false) });

/// Gives a task a thread, on which its statements then run directly.
pub fn spawn_on_own_thread(task: impl Future<Output = ()> + Send + 'static) {
    let started = thread::Builder::new().name("writer".to_owned()).spawn(|| {
        MAY_BLOCK.set(true);
        let runtime = runtime::Builder::new_current_thread().enable_time().build();
        runtime.expect("timers alone need no resources").block_on(task);
    });
    started.expect("a thread can be started");
}

pub struct Pool(Arc<Shared>);

struct Shared {
    size: u32,
    places: Arc<Semaphore>,
    idle: Mutex<Vec<Connection>>,
    connect: Box<dyn Fn() -> rusqlite::Result<Connection> + Send + Sync>,
}

/// It goes back to its pool, out of any transaction, when nothing runs on it any more.
pub struct Lent(Arc<Loan>);

struct Loan {
    /// `None` until it is first used, if the pool had none.
    connection: Mutex<Option<Connection>>,
    pool: Arc<Shared>,
    _place: OwnedSemaphorePermit,
}

impl Pool {
    pub fn new(
        size: u32,
        connect: impl Fn() -> rusqlite::Result<Connection> + Send + Sync + 'static,
    ) -> Self {
        let places = Arc::new(Semaphore::new(size as usize));
        Self(Arc::new(Shared { size, places, idle: Mutex::default(), connect: Box::new(connect) }))
    }

    pub async fn take(&self) -> Result<Lent, Cause> {
        let place = Arc::clone(&self.0.places).acquire_owned().await.map_err(|_| Cause::Closed)?;
        let connection = Mutex::new(lock(&self.0.idle).pop());
        Ok(Lent(Arc::new(Loan { connection, pool: Arc::clone(&self.0), _place: place })))
    }

    /// Waits until none is lent, and lends none while the result lives.
    pub async fn hold_all(&self) -> Option<OwnedSemaphorePermit> {
        Arc::clone(&self.0.places).acquire_many_owned(self.0.size).await.ok()
    }

    pub async fn close(&self) {
        let _all = self.hold_all().await;
        self.0.places.close();
        let idle = std::mem::take(&mut *lock(&self.0.idle));
        aside(|| drop(idle)).await;
    }
}

impl Lent {
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, Cause> {
        let loan = Arc::clone(&self.0);
        let work = move || match &mut *lock(&loan.connection) {
            Some(connection) => work(connection),
            none => work(none.insert((loan.pool.connect)()?)),
        };
        Ok(aside(work).await.ok_or(Cause::Closed)??)
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let is_clean = |it: &Connection| it.is_autocommit() || it.execute_batch("ROLLBACK").is_ok();
        lock(&self.pool.idle).extend(lock(&self.connection).take().filter(is_clean));
    }
}

/// `None` if the runtime is shutting down.
async fn aside<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    if MAY_BLOCK.get() {
        return Some(work());
    }
    spawn_blocking(work).await.map_err(|error| error.try_into_panic().map(resume_unwind)).ok()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
