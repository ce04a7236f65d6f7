//! Takes connections, and serves each until it ends, stalls or the server stops.

use std::{
    convert::Infallible,
    io::ErrorKind,
    net::SocketAddr,
    pin::pin,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::Context;
use axum::{
    body::Body,
    http::Request,
    response::{IntoResponse, Response},
};
use hyper::{body::Incoming, service::service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpSocket, TcpStream},
    task::JoinSet,
    time::{Instant, sleep, sleep_until, timeout_at},
};
use tokio_util::sync::CancellationToken;
use tower::{Service, ServiceExt};
use tracing::{debug, warn};

use super::{
    Admission,
    paced::Paced,
    reply::{Outflow, Reply},
    tls::Tls,
};
use crate::{corked::Corked, http::OverTls};

const MAX_STREAMS: u32 = 2048;
const MAX_HEADER_BYTES: u32 = 64 << 10;
/// A stream is asked for its next message once it has less than this to send.
const SEND_BUFFER_BYTES: usize = 128 << 10;
/// All of a fleet's workers come back at once after a restart.
const BACKLOG: u32 = 4096;
/// Accepting fails again at once for as long as the process is out of descriptors or memory.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);
/// For a first request that crosses the notice that its connection is closing.
const LAST_CALL: Duration = Duration::from_secs(1);
const BETWEEN_WARNINGS: Duration = Duration::from_secs(10);

pub fn bind(address: SocketAddr) -> anyhow::Result<TcpListener> {
    let listen = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // On Windows this would let another program take the port.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    listen().with_context(|| {
        format!("cannot listen on {address}; choose another address with --listen")
    })
}

struct Listener<S> {
    service: S,
    admission: Arc<Admission>,
    tls: Option<Arc<Tls>>,
    http: auto::Builder<TokioExecutor>,
    stopping: CancellationToken,
    failed_handshakes: Warning,
    hoarders: Warning,
}

/// Returns once `stopping` is cancelled and every connection has ended. Dropping it cuts them.
pub async fn serve<S>(
    socket: TcpListener,
    service: S,
    admission: Arc<Admission>,
    tls: Option<Arc<Tls>>,
    stopping: CancellationToken,
) where
    S: Service<Request<tonic::body::Body>, Response: IntoResponse, Error = Infallible>,
    S: Clone + Send + Sync + 'static,
    S::Future: Send,
{
    let limits = admission.limits;
    let mut http = auto::Builder::new(TokioExecutor::new());
    http.http1()
        .timer(TokioTimer::new())
        .header_read_timeout(limits.opening)
        .max_buf_size(MAX_HEADER_BYTES as usize);
    http.http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(limits.keepalive)
        .keep_alive_timeout(limits.keepalive)
        .max_concurrent_streams(MAX_STREAMS)
        .max_send_buf_size(SEND_BUFFER_BYTES)
        // Cancelled and refused calls are ordinary here, and must not cost a client its connection.
        .max_pending_accept_reset_streams(MAX_STREAMS as usize)
        .max_local_error_reset_streams(None);

    let mut tasks = JoinSet::new();
    if let Some(tls) = &tls {
        tasks.spawn(stopping.clone().run_until_cancelled_owned(Arc::clone(tls).keep_fresh()));
    }
    let (failed_handshakes, hoarders) = Default::default();
    let listener =
        Arc::new(Listener { service, admission, tls, http, stopping, failed_handshakes, hoarders });
    let (refusals, errors) = (Warning::default(), Warning::default());
    loop {
        let accepted = tokio::select! {
            accepted = socket.accept() => accepted,
            Some(_) = tasks.join_next() => continue,
            () = listener.stopping.cancelled() => break,
        };
        match accepted.map(|accepted| (accepted, listener.admission.connections.take(1))) {
            Ok(((stream, peer), Ok(seat))) => {
                let listener = Arc::clone(&listener);
                tasks.spawn(async move {
                    let _seat = seat;
                    listener.open(stream, peer).await
                });
            }
            Ok(((_, peer), Err(_))) => refusals.give(format_args!(
                "closed a connection from {peer}: all {} are in use",
                limits.connections
            )),
            Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
            Err(error) => {
                errors.give(format_args!("cannot accept a connection: {error}"));
                sleep(PAUSE_AFTER_ERROR).await;
            }
        }
    }
    // New clients are then refused, and go to another replica, instead of waiting.
    drop(socket);
    while tasks.join_next().await.is_some() {}
}

impl<S> Listener<S>
where
    S: Service<Request<tonic::body::Body>, Response: IntoResponse, Error = Infallible>,
    S: Clone + Send + Sync + 'static,
    S::Future: Send,
{
    /// `None` if it ends before HTTP has begun.
    async fn open(self: Arc<Self>, stream: TcpStream, peer: SocketAddr) -> Option<()> {
        let deadline = Instant::now() + self.admission.limits.opening;
        stream.set_nodelay(true).ok()?;
        let Some(tls) = &self.tls else {
            self.converse(stream, peer, deadline).await;
            return Some(());
        };
        let handshake = Box::pin(timeout_at(deadline, tls.acceptor().accept(stream)));
        match self.stopping.run_until_cancelled(handshake).await?.ok()? {
            Ok(stream) => Box::pin(self.converse(stream, peer, deadline)).await,
            // Anything else is a peer that has merely gone, such as a load balancer's probe.
            Err(error) if error.kind() == ErrorKind::InvalidData => self
                .failed_handshakes
                .give(format_args!("the TLS handshake with {peer} failed: {error}")),
            Err(_) => {}
        }
        Some(())
    }

    async fn converse(
        self: &Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        peer: SocketAddr,
        deadline: Instant,
    ) {
        let outflow = Outflow::new(Arc::clone(&self.admission.unsent));
        let has_called = AtomicBool::new(false);
        let service = service_fn(|request| {
            has_called.store(true, Relaxed);
            Arc::clone(self).answer(request, Arc::clone(&outflow))
        });
        let stream = Paced::new(Corked::new(stream), Arc::clone(&outflow));
        let mut connection = pin!(self.http.serve_connection(TokioIo::new(stream), service));

        let silent_at = async |time| {
            sleep_until(time).await;
            if has_called.load(Relaxed) {
                std::future::pending().await
            }
        };
        let mut wind_down = pin!(self.stopping.run_until_cancelled(silent_at(deadline)));
        let mut given_up = pin!(silent_at(deadline + LAST_CALL));
        let mut hoarding = pin!(outflow.until_hoarding());
        let mut is_winding_down = false;
        loop {
            tokio::select! {
                biased;
                ended = &mut connection => {
                    return ended.unwrap_or_else(|error| debug!("{peer} has gone: {error}"));
                }
                _ = &mut wind_down, if !is_winding_down => {
                    is_winding_down = true;
                    connection.as_mut().graceful_shutdown();
                }
                () = &mut given_up => return,
                () = &mut hoarding => return self.hoarders.give(format_args!(
                    "closed the connection from {peer}: it has stopped reading, and memory is short"
                )),
            }
        }
    }

    async fn answer(
        self: Arc<Self>,
        mut request: Request<Incoming>,
        outflow: Arc<Outflow>,
    ) -> Result<Response<Reply>, Infallible> {
        if self.tls.is_some() {
            request.extensions_mut().insert(OverTls);
        }
        let service = self.service.clone();
        let serve = |request: Request<Body>| async {
            let Ok(response) = service.oneshot(request.map(tonic::body::Body::new)).await;
            response.into_response()
        };
        Ok(self.admission.answer(request, outflow, serve).await)
    }
}

/// One kind of warning, which clients can cause too often for each to be logged.
#[derive(Default)]
struct Warning(Mutex<Option<Instant>>);

impl Warning {
    fn give(&self, text: std::fmt::Arguments) {
        let mut last = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if last.is_some_and(|last| last.elapsed() < BETWEEN_WARNINGS) {
            return debug!("{text}");
        }
        *last = Some(Instant::now());
        warn!("{text}");
    }
}
