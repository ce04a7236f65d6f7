//! One client for every method, over gRPC or HTTP/JSON.

use std::{
    collections::HashMap,
    sync::LazyLock,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use hyper::{body::Bytes, http::uri::PathAndQuery};
use prost::{
    Message, Name,
    bytes::{Buf, BufMut},
};
use prost_reflect::{DynamicMessage, MethodDescriptor};
use serde_json::Value;
use tokio::time::sleep;
use tonic::{
    Code, Request, Status, Streaming,
    client::Grpc,
    codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder},
    metadata::AsciiMetadataValue,
    transport::{Channel, Endpoint},
};

use crate::{
    proto::{GetQueueStatsRequest, GetQueueStatsResponse, ItemCounts, json},
    report::milliseconds_since,
};

/// Longer than any wait that a case asks for.
const PATIENCE: Duration = Duration::from_secs(300);

pub static METHODS: LazyLock<HashMap<String, (PathAndQuery, MethodDescriptor)>> =
    LazyLock::new(|| {
        let mut methods = HashMap::new();
        for service in json::POOL.services().filter(|it| it.package_name() == "workqueue.v1") {
            for method in service.methods() {
                let path = format!("/{}/{}", service.full_name(), method.name());
                methods.insert(method.name().into(), (path.parse().expect("a path"), method));
            }
        }
        methods
    });

/// Leaves messages encoded, so that a call can be timed without the client's work on them.
struct Encoded;

impl Codec for Encoded {
    type Encode = Bytes;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Encoded {
    type Item = Bytes;
    type Error = Status;

    fn encode(&mut self, message: Bytes, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put(message);
        Ok(())
    }
}

impl Decoder for Encoded {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining())))
    }
}

#[derive(Clone)]
pub enum Api {
    Grpc(Channel, Option<AsciiMetadataValue>),
    Json(reqwest::Client, String),
}

pub fn http_client() -> Result<reqwest::Client> {
    Ok(reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE).build()?)
}

impl Api {
    pub async fn grpc(url: String, key: Option<&str>) -> Result<Self> {
        let key = key.map(|key| format!("Bearer {key}").parse()).transpose()?;
        Ok(Self::Grpc(Endpoint::from_shared(url)?.timeout(PATIENCE).connect().await?, key))
    }

    pub fn json(url: String) -> Result<Self> {
        Ok(Self::Json(http_client()?, url))
    }

    /// Over gRPC, a call that is refused as OVERLOADED is made again, as a client should.
    async fn exchange(&self, method: &str, body: Vec<u8>) -> Result<Bytes> {
        let (path, body) = (&METHODS[method].0, Bytes::from(body));
        match self {
            Self::Grpc(channel, key) => {
                let (mut grpc, mut refusals) = (Grpc::new(channel.clone()), 0);
                loop {
                    let mut request = Request::new(body.clone());
                    if let Some(key) = key {
                        request.metadata_mut().insert("authorization", key.clone());
                    }
                    grpc.ready().await?;
                    match grpc.unary(request, path.clone(), Encoded).await {
                        Err(status)
                            if status.code() == Code::ResourceExhausted && refusals < 100 =>
                        {
                            refusals += 1;
                            sleep(Duration::from_millis(500)).await;
                        }
                        reply => return Ok(reply.with_context(|| method.to_owned())?.into_inner()),
                    }
                }
            }
            Self::Json(client, url) => {
                let request = client.post(format!("{url}{path}")).body(body);
                let reply = request.header("content-type", "application/json").send().await?;
                ensure!(reply.status().is_success(), "{method}: {}", reply.text().await?);
                Ok(reply.bytes().await?)
            }
        }
    }

    /// The method is the one that the request is named for.
    pub async fn call<Q: Name, R: Message + Default>(&self, request: Q) -> Result<R> {
        let method = Q::NAME.trim_end_matches("Request");
        if let Self::Grpc(..) = self {
            return Ok(R::decode(self.exchange(method, request.encode_to_vec()).await?)?);
        }
        let reply = self.exchange(method, serde_json::to_vec(&json::reflect(&request))?).await?;
        let mut reply = serde_json::Deserializer::from_slice(&reply);
        Ok(DynamicMessage::deserialize(METHODS[method].1.output(), &mut reply)?.transcode_to()?)
    }

    pub async fn send(&self, request: impl Name) -> Result<()> {
        self.call(request).await
    }

    /// Gives the milliseconds between the encoded request and the encoded reply, and the reply.
    pub async fn timed(&self, method: &str, request: &Value) -> Result<(f64, Value)> {
        let descriptor = &METHODS[method].1;
        let body = match self {
            Self::Grpc(..) => {
                json::from_value(descriptor.input(), request.clone())?.encode_to_vec()
            }
            Self::Json(..) => serde_json::to_vec(request)?,
        };
        let start = Instant::now();
        let reply = self.exchange(method, body).await?;
        let time = milliseconds_since(start);
        let reply = match self {
            Self::Grpc(..) => {
                serde_json::to_value(DynamicMessage::decode(descriptor.output(), reply)?)?
            }
            Self::Json(..) => serde_json::from_slice(&reply)?,
        };
        Ok((time, reply))
    }

    pub async fn stream(&self, request: impl Message) -> Result<Streaming<Bytes>> {
        let Self::Grpc(channel, None) = self else { anyhow::bail!("it needs gRPC, and no key") };
        let (mut grpc, path) = (Grpc::new(channel.clone()), METHODS["Watch"].0.clone());
        grpc.ready().await?;
        let request = Request::new(request.encode_to_vec().into());
        Ok(grpc.server_streaming(request, path, Encoded).await?.into_inner())
    }

    pub async fn counts(&self, queue: &str) -> Result<ItemCounts> {
        let request = GetQueueStatsRequest { queue: queue.into(), activity_window: None };
        let reply: GetQueueStatsResponse = self.call(request).await?;
        reply.stats.and_then(|stats| stats.counts).context("no counts")
    }
}

/// How many leases, items or results a reply has, or how many items it changed.
pub fn entries(reply: &Value) -> usize {
    if let Some(report) = reply.get("report") {
        return report["changed"].as_str().and_then(|count| count.parse().ok()).unwrap_or(0);
    }
    let lists = ["leases", "items", "results", "events", "batches", "queues"];
    let list = lists.iter().find_map(|name| reply[name].as_array());
    list.map_or(reply.get("item").is_some().into(), Vec::len)
}
