//! A network between two programs, which a case can slow down, cut or silence.

use std::{
    io,
    net::SocketAddr,
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpStream,
        tcp::{ReadHalf, WriteHalf},
    },
    sync::oneshot,
    time::sleep,
};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::*;

/// In each message by which a replica claims its locks optimistically: the locks' class, as bytes.
pub const CLAIM: &str = "wrkq";

/// A server that reaches its database through a link, and a new queue on it.
pub async fn linked(w: &World) -> (Link, Process, TestQueue) {
    let (link, url) = Link::to_database(&w.database().location());
    let server = Process::start(&mut serve(&url)).await;
    let queue = TestQueue::create_on(server.api.clone(), rules!(name = "linked")).await;
    (link, server, queue)
}

/// Dropping it closes every connection.
pub struct Link {
    pub address: SocketAddr,
    state: Arc<Mutex<State>>,
    closed: CancellationToken,
}

/// What befalls the connection that springs a trap.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    /// It closes, and the message never arrives.
    CutBefore,
    /// The message arrives, and it closes in place of the reply.
    CutAfter,
    /// The message arrives, and nothing more passes either way.
    SilenceAfter,
}

struct State {
    target: SocketAddr,
    delay: Duration,
    is_down: bool,
    trap: Option<Trap>,
    wires: Vec<Arc<Wire>>,
}

struct Trap {
    texts: Vec<&'static str>,
    mishap: Mishap,
    sprung: oneshot::Sender<()>,
}

/// One connection.
#[derive(Default)]
struct Wire {
    cut: CancellationToken,
    is_silent: AtomicBool,
    cuts_reply: AtomicBool,
    /// The start of what the caller has sent.
    opening: Mutex<Vec<u8>>,
}

impl Link {
    pub fn to(target: SocketAddr) -> Self {
        let port = Port::reserve();
        let state =
            State { target, delay: Duration::ZERO, is_down: false, trap: None, wires: Vec::new() };
        let (listener, state) = (port.listen(), Arc::new(Mutex::new(state)));
        let link = Self { address: port.address, state, closed: CancellationToken::new() };
        let (state, closed) = (link.state.clone(), link.closed.clone());
        tokio::spawn(link.closed.clone().run_until_cancelled_owned(async move {
            while let Ok((caller, _)) = listener.accept().await {
                let cut = closed.child_token();
                let wire = Arc::new(Wire { cut: cut.clone(), ..Wire::default() });
                tokio::spawn(cut.run_until_cancelled_owned(carry(caller, wire, state.clone())));
            }
        }));
        link
    }

    /// A link to the PostgreSQL at this URL, and the URL that goes through it.
    pub fn to_database(url: &str) -> (Self, String) {
        let mut url = Url::parse(url).unwrap();
        let link = Self::to(url.socket_addrs(|| None).unwrap()[0]);
        url.set_port(Some(link.address.port())).unwrap();
        (link, url.into())
    }

    /// Where new connections go.
    pub fn redirect(&self, target: SocketAddr) {
        self.state().target = target;
    }

    /// Of each message, each way.
    pub fn set_delay(&self, delay: Duration) {
        self.state().delay = delay;
    }

    /// Closes the connections that there are.
    pub fn cut(&self) {
        self.state().wires.drain(..).for_each(|wire| wire.cut.cancel());
    }

    /// Lets nothing more through, not even a close, on the connections whose callers began by
    /// sending this text; an empty one picks them all. Returns how many they were.
    pub fn silence(&self, text: &str) -> usize {
        let state = self.state();
        let chosen = state.wires.iter().filter(|wire| has(&wire.opening.lock().unwrap(), text));
        chosen.filter(|wire| !wire.is_silent.swap(true, SeqCst)).count()
    }

    /// While it is down, new connections are silent too. The silent ones stay so afterwards.
    pub fn set_down(&self, is_down: bool) {
        self.state().is_down = is_down;
        if is_down {
            self.silence("");
        }
    }

    /// Sets a trap for the next message to the target with this text, such as "COMMIT". The
    /// future ends once it is sprung.
    pub fn trap(&self, text: &'static str, mishap: Mishap) -> impl Future<Output = ()> + use<> {
        self.trap_all(&[text], mishap)
    }

    /// The message must have all of these texts.
    pub fn trap_all(
        &self,
        texts: &[&'static str],
        mishap: Mishap,
    ) -> impl Future<Output = ()> + use<> {
        let (sprung, heard) = oneshot::channel();
        self.state().trap = Some(Trap { texts: texts.to_vec(), mishap, sprung });
        async { heard.await.expect("the trap was taken away") }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.closed.cancel();
    }
}

fn has(bytes: &[u8], text: &str) -> bool {
    text.is_empty() || bytes.windows(text.len()).any(|window| window == text.as_bytes())
}

async fn carry(mut caller: TcpStream, wire: Arc<Wire>, state: Arc<Mutex<State>>) -> io::Result<()> {
    let _cut_at_the_end = wire.cut.clone().drop_guard();
    let target = {
        let mut state = state.lock().unwrap();
        wire.is_silent.store(state.is_down, SeqCst);
        state.wires.retain(|wire| !wire.cut.is_cancelled());
        state.wires.push(wire.clone());
        state.target
    };
    let mut target = TcpStream::connect(target).await?;
    caller.set_nodelay(true).and(target.set_nodelay(true))?;
    let ((from_caller, to_caller), (from_target, to_target)) = (caller.split(), target.split());
    let may_send = |bytes: &[u8]| wire.may_send(bytes, &state);
    let may_reply = |_: &[u8]| !wire.cuts_reply.load(SeqCst);
    tokio::select! {
        ended = pump(from_caller, to_target, &wire, &state, may_send) => ended,
        ended = pump(from_target, to_caller, &wire, &state, may_reply) => ended,
    }
}

async fn pump(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    wire: &Wire,
    state: &Mutex<State>,
    may_pass: impl Fn(&[u8]) -> bool,
) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        let count = from.read(&mut buffer).await.unwrap_or(0);
        if wire.is_silent.load(SeqCst) {
            return std::future::pending().await;
        }
        if count == 0 || !may_pass(&buffer[..count]) {
            return Ok(());
        }
        let delay = state.lock().unwrap().delay;
        if !delay.is_zero() {
            sleep(delay).await;
        }
        to.write_all(&buffer[..count]).await?;
    }
}

impl Wire {
    fn may_send(&self, bytes: &[u8], state: &Mutex<State>) -> bool {
        let trap = state
            .lock()
            .unwrap()
            .trap
            .take_if(|trap| trap.texts.iter().all(|text| has(bytes, text)));
        let mut opening = self.opening.lock().unwrap();
        if opening.len() < 4096 {
            opening.extend(bytes);
        }
        let Some(Trap { mishap, sprung, .. }) = trap else { return true };
        let _ = sprung.send(());
        self.cuts_reply.store(mishap == Mishap::CutAfter, SeqCst);
        self.is_silent.store(mishap == Mishap::SilenceAfter, SeqCst);
        mishap != Mishap::CutBefore
    }
}
