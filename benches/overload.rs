//! Floods a fresh server on loopback, and reports its memory and how a worker fares meanwhile.

#[path = "width/process.rs"]
mod process;

use std::{
    net::SocketAddr,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use futures_util::future::{join_all, try_join_all};
use http_body_util::{BodyExt, Full};
use hyper::{
    Request, Response,
    body::{Bytes, Incoming},
    client::conn::http2,
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use tokio::{
    net::TcpStream,
    task::JoinSet,
    time::{Instant, sleep, timeout},
};
use tonic::{
    Code, Status,
    transport::{Channel, Endpoint},
};
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};
use tonic_types::StatusExt;
use workqueue::proto::{
    dequeue_service_client::DequeueServiceClient, item_service_client::ItemServiceClient,
    queue_service_client::QueueServiceClient, *,
};

use self::process::{peak_megabytes, start};

const MIB: usize = 1 << 20;
const MOST_MEGABYTES: usize = 512;
const QUEUE: &str = "flooded";
const CONNECTIONS: usize = 64;
const WATCHERS: usize = 1000;
/// The worker finishes one item in each round, and there are ten rounds a second at most.
const LEASES: usize = 1000;
/// Calls that the load may have outstanding. Past it, a call is not offered.
const MOST_OUTSTANDING: usize = 50_000;

#[derive(Parser)]
struct Args {
    /// [default: all]
    shapes: Vec<Shape>,
    #[arg(long, default_value = env!("CARGO_BIN_EXE_workqueue"))]
    binary: PathBuf,
    /// An empty PostgreSQL database [default: a new SQLite file for each shape]
    #[arg(long)]
    database: Option<String>,
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..=60))]
    seconds: u64,
    /// Cargo passes it.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Shape {
    /// CreateItem, of 256 bytes
    Small,
    /// CreateItems, of 500 such items
    Batches,
    /// CreateItem, of 1 MiB
    Large,
    /// CreateItems, of 15 such items
    Huge,
    /// ListItems, of 3 MiB
    Reads,
    /// Large, while 1,000 watchers read nothing
    Watchers,
    /// Small, batches, huge and reads in equal shares of the load, with those watchers
    Mixed,
}

fn items(count: usize, bytes: usize) -> CreateItemsRequest {
    let items = vec![NewItem { input: "x".repeat(bytes), ..Default::default() }; count];
    CreateItemsRequest { queue: QUEUE.into(), items, ..Default::default() }
}

/// Encoded once, so that the load costs far less than the server's work on it.
#[derive(Clone)]
struct Call(&'static str, Bytes);

impl Call {
    fn new(method: &'static str, request: impl Message) -> Self {
        let length = (request.encoded_len() as u32).to_be_bytes();
        Self(method, [&[0][..], &length, &request.encode_to_vec()].concat().into())
    }

    fn all_of(shape: Shape) -> Vec<Self> {
        let one = |bytes| {
            let item = items(1, bytes).items.pop();
            let request = CreateItemRequest { queue: QUEUE.into(), item, ..Default::default() };
            Self::new("CreateItem", request)
        };
        let list = ListItemsRequest { queue: QUEUE.into(), ..Default::default() };
        match shape {
            Shape::Small => vec![one(256)],
            Shape::Batches => vec![Self::new("CreateItems", items(500, 256))],
            Shape::Large | Shape::Watchers => vec![one(MIB)],
            Shape::Huge => vec![Self::new("CreateItems", items(15, MIB))],
            Shape::Reads => vec![Self::new("ListItems", list)],
            Shape::Mixed => {
                [Shape::Small, Shape::Batches, Shape::Huge, Shape::Reads].map(Self::all_of).concat()
            }
        }
    }

    async fn send(self, mut connection: Connection) -> Result<Response<Incoming>> {
        let request =
            Request::post(format!("http://localhost/workqueue.v1.ItemService/{}", self.0))
                .header("content-type", "application/grpc");
        Ok(connection.send_request(request.body(Full::new(self.1))?).await?)
    }

    async fn make(self, connection: Connection, tally: Arc<Tally>) {
        let status = async {
            let (mut head, mut body) = self.send(connection).await?.into_parts();
            while let Some(frame) = body.frame().await {
                head.headers.extend(frame?.into_trailers().unwrap_or_default());
            }
            Status::from_header_map(&head.headers).context("a reply had no status")
        };
        let count = match status.await {
            Ok(status) if status.code() == Code::Ok => &tally.taken,
            Ok(status) if status.get_details_retry_info().is_some() => &tally.overloaded,
            other => {
                if tally.failed.load(Relaxed) == 0 {
                    eprintln!("the first failure: {other:?}");
                }
                &tally.failed
            }
        };
        count.fetch_add(1, Relaxed);
    }
}

#[derive(Default)]
struct Tally {
    taken: AtomicUsize,
    overloaded: AtomicUsize,
    failed: AtomicUsize,
}

type Connection = http2::SendRequest<Full<Bytes>>;

async fn connect(address: SocketAddr, window: u32) -> Result<Connection> {
    let socket = TcpStream::connect(address).await?;
    socket.set_nodelay(true)?;
    let mut builder = http2::Builder::new(TokioExecutor::new());
    builder.initial_stream_window_size(window).max_local_error_reset_streams(None);
    let (sender, connection) = builder.handshake(TokioIo::new(socket)).await?;
    tokio::spawn(connection);
    Ok(sender)
}

/// Makes the queue, with three large items first, and leases the rest.
async fn prepare(channel: &Channel) -> Result<Vec<Lease>> {
    let mut queues = QueueServiceClient::new(channel.clone());
    let delete = DeleteQueueRequest { queue: QUEUE.into(), force: true };
    // An earlier shape has left it, in a database that they share.
    let _ = queues.delete_queue(delete).await;
    let queue = Some(Queue { name: QUEUE.into(), ..Default::default() });
    queues.create_queue(CreateQueueRequest { queue }).await?;
    let mut urgent = items(LEASES, 0);
    urgent.items.iter_mut().for_each(|item| item.priority = 1);
    for request in [items(3, MIB), urgent] {
        ItemServiceClient::new(channel.clone()).create_items(request).await?;
    }
    let all =
        DequeueRequest { queue: QUEUE.into(), max_items: LEASES as i32, ..Default::default() };
    Ok(DequeueServiceClient::new(channel.clone()).dequeue(all).await?.into_inner().leases)
}

/// Calls a second that the server takes from callers who wait for their answers.
async fn capacity(call: &Call, connections: &[Connection]) -> f64 {
    let (tally, began) = (Arc::<Tally>::default(), Instant::now());
    let callers = (32 * MIB / call.1.len()).min(connections.len());
    let keep_calling = connections[..callers].iter().map(async |connection| {
        while began.elapsed() < Duration::from_secs(3) {
            call.clone().make(connection.clone(), Arc::clone(&tally)).await;
        }
    });
    join_all(keep_calling).await;
    tally.taken.load(Relaxed) as f64 / began.elapsed().as_secs_f64()
}

/// Sends calls by the clock, whatever becomes of them. Returns how many it sent.
async fn flood(
    call: &Call,
    connections: &[Connection],
    (rate, time): (f64, Duration),
    tally: &Arc<Tally>,
) -> Result<usize> {
    let (mut calls, mut sent, began) = (JoinSet::new(), 0, Instant::now());
    while began.elapsed() < time {
        while calls.try_join_next().is_some() {}
        let due = (began.elapsed().as_secs_f64() * rate) as usize - sent;
        for _ in 0..due.min(MOST_OUTSTANDING - calls.len()) {
            let connection = connections[sent % connections.len()].clone();
            calls.spawn(call.clone().make(connection, Arc::clone(tally)));
            sent += 1;
        }
        sleep(Duration::from_millis(1)).await;
    }
    timeout(Duration::from_secs(120), calls.join_all()).await.context("calls went unanswered")?;
    Ok(sent)
}

/// Times heartbeats, outcomes and health checks, all of which must succeed. Slowest last.
#[tokio::main(flavor = "current_thread")]
async fn work(address: SocketAddr, leases: Vec<Lease>, time: Duration) -> Result<Vec<Duration>> {
    let channel = Endpoint::from_shared(format!("http://{address}"))?.connect().await?;
    let (mut worker, mut health) =
        (DequeueServiceClient::new(channel.clone()), HealthClient::new(channel));
    let (mut times, began) = (Vec::new(), Instant::now());
    for Lease { token, .. } in leases.into_iter().take_while(|_| began.elapsed() < time) {
        let first = Instant::now();
        let heartbeat = ExtendLeaseRequest { lease_token: token.clone(), ..Default::default() };
        worker.extend_lease(heartbeat).await.context("a heartbeat")?;
        let second = Instant::now();
        let outcome = CompleteRequest { lease_token: token, ..Default::default() };
        worker.complete(outcome).await.context("an outcome")?;
        times.extend([second - first, second.elapsed()]);
        let check = timeout(Duration::from_secs(10), health.check(HealthCheckRequest::default()));
        check.await.context("a health check")??;
        sleep(Duration::from_millis(100)).await;
    }
    times.sort();
    Ok(times)
}

/// Prints a row of the table, and returns whether the server stood it.
async fn measure(args: &Args, shape: Shape) -> Result<bool> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("flood.db").display().to_string();
    let database = args.database.as_ref().unwrap_or(&file);
    let (server, address, channel) = start(&args.binary, database).await?;
    let leases = prepare(&channel).await?;
    let connections = try_join_all((0..CONNECTIONS).map(|_| connect(address, 1 << 20))).await?;
    let (mut calls, kinds) = (Vec::new(), Call::all_of(shape));
    // Each kind could fill the server alone, so in a mix it has only its share.
    let share = 1.0 / kinds.len() as f64;
    for call in kinds {
        calls.push((share * capacity(&call, &connections).await, call));
    }

    let watch = Call::new("Watch", WatchRequest { queue: QUEUE.into(), ..Default::default() });
    let mut unread = Vec::new();
    for _ in 0..if matches!(shape, Shape::Watchers | Shape::Mixed) { WATCHERS } else { 0 } {
        let connection = connect(address, 64 << 10).await?;
        unread.push((watch.clone().send(connection.clone()).await?, connection));
    }

    let (time, tally) = (Duration::from_secs(args.seconds), Arc::default());
    // On a thread of its own, so that the load's own backlog is not counted as the server's.
    let worker = tokio::task::spawn_blocking(move || work(address, leases, time));
    let floods = calls
        .iter()
        .map(|(capacity, call)| flood(call, &connections, (10.0 * capacity, time), &tally));
    let sent: usize = try_join_all(floods).await?.iter().sum();
    let capacity: f64 = calls.iter().map(|(capacity, _)| capacity).sum();
    let (times, megabytes) = (worker.await??, peak_megabytes(&server)?);
    let [taken, overloaded, failed] =
        [&tally.taken, &tally.overloaded, &tally.failed].map(|count| count.load(Relaxed));
    let offered = sent as f64 / time.as_secs_f64() / capacity;
    let [median, slowest] = [times.len() / 2, times.len() - 1].map(|at| times[at].as_millis());
    println!(
        "| {shape:?} | {capacity:.0} | {offered:.1}x | {taken} | {overloaded} | {failed} \
         | {median} / {slowest} ms | {megabytes} MB |"
    );
    Ok(megabytes < MOST_MEGABYTES && failed == 0)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let args = Args::parse();
    println!(
        "| Flood | Capacity, calls/s | Offered | Taken | OVERLOADED | Failed \
         | Outcomes, median / slowest | Peak memory |\n{}|",
        "| --- ".repeat(8)
    );
    let mut stood = true;
    for &shape in if args.shapes.is_empty() { Shape::value_variants() } else { &args.shapes } {
        stood &= measure(&args, shape).await.with_context(|| format!("in {shape:?}"))?;
    }
    ensure!(stood, "a call failed, or the server took {MOST_MEGABYTES} MB");
    Ok(())
}
