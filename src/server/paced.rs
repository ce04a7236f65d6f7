//! Connections take turns to be read.
//!
//! HTTP/2 makes a task of every request that it can read. Left alone, a flood would put tens of
//! thousands of them ahead of each step of the writer, and of each heartbeat.

use std::{
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    runtime::{Handle, RuntimeMetrics},
};

use super::reply::Outflow;

const TURN_BYTES: usize = 64 << 10;
/// Enough for an outcome, or for a few calls of a flood. The rest wait in the socket.
const SWAMPED_TURN_BYTES: usize = 2 << 10;
/// Tasks that are ready to run, beyond those that fit the threads' own queues.
const SWAMPED_TASKS: usize = 64;

pub struct Paced<S> {
    stream: S,
    outflow: Arc<Outflow>,
    runtime: RuntimeMetrics,
    read_in_turn: usize,
}

impl<S> Paced<S> {
    pub fn new(stream: S, outflow: Arc<Outflow>) -> Self {
        Self { stream, outflow, runtime: Handle::current().metrics(), read_in_turn: 0 }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Paced<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        // Whenever this returns Pending, the turn is over.
        let read = std::mem::take(&mut self.read_in_turn);
        let is_swamped = self.runtime.global_queue_depth() > SWAMPED_TASKS;
        if read >= if is_swamped { SWAMPED_TURN_BYTES } else { TURN_BYTES } {
            if is_swamped {
                self.outflow.excuse();
            }
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        let (stream, before) = (Pin::new(&mut self.stream), buffer.filled().len());
        if is_swamped {
            let size = buffer.remaining().min(SWAMPED_TURN_BYTES);
            let mut part = ReadBuf::new(buffer.initialize_unfilled_to(size));
            ready!(stream.poll_read(context, &mut part))?;
            let count = part.filled().len();
            buffer.advance(count);
        } else {
            ready!(stream.poll_read(context, buffer))?;
        }
        self.read_in_turn = read + buffer.filled().len() - before;
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Paced<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
