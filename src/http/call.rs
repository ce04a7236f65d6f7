//! Makes a Connect request's call on the gRPC routes, and writes the replies as JSON.
//!
//! Nothing is spawned, so a caller that hangs up drops its call, as it does with gRPC.

use std::convert::Infallible;

use axum::{
    Extension, Router,
    body::Body,
    http::{Request, header},
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use prost_reflect::{DynamicMessage, MessageDescriptor, MethodDescriptor};
use serde::Serialize;
use serde_json::json;
use tokio::time::{Instant, timeout_at};
use tonic::{
    Status, Streaming,
    client::Grpc,
    codec::{Codec, DecodeBuf, Decoder},
    metadata::MetadataMap,
};
use tonic_prost::ProstEncoder;

use super::{
    error,
    request::{self, Framing},
};

const MESSAGE: u8 = 0;
const END_OF_STREAM: u8 = 2;

pub async fn unary(routes: Router, method: MethodDescriptor, request: Request<Body>) -> Response {
    let reply = async {
        let reply = Call::start(routes, method, request).await?.next().await?;
        to_json(&reply.ok_or_else(|| Status::internal("the service gave no reply"))?)
    };
    match reply.await {
        Ok(json) => ([(header::CONTENT_TYPE, Framing::Unary.content_type())], json).into_response(),
        Err(status) => error::response(&status),
    }
}

/// The status is always 200: the last message tells how the call ended.
pub async fn stream(routes: Router, method: MethodDescriptor, request: Request<Body>) -> Response {
    match Call::start(routes, method, request).await {
        Err(status) => refuse(Framing::Stream, &status),
        Ok(call) => {
            let messages = stream::unfold(Some(call), async |call| {
                let mut call = call?;
                Some(match call.next().await.and_then(|it| it.as_ref().map(to_json).transpose()) {
                    Ok(Some(json)) => (with_prefix(MESSAGE, &json), Some(call)),
                    ended => (last_message(ended.err().as_ref()), None),
                })
            });
            stream_of(Body::from_stream(messages.map(Ok::<_, Infallible>)))
        }
    }
}

pub fn refuse(framing: Framing, status: &Status) -> Response {
    match framing {
        Framing::Unary => error::response(status),
        Framing::Stream => {
            (Extension(status.clone()), stream_of(Body::from(last_message(Some(status)))))
                .into_response()
        }
    }
}

fn stream_of(body: Body) -> Response {
    ([(header::CONTENT_TYPE, Framing::Stream.content_type())], body).into_response()
}

fn to_json(message: &impl Serialize) -> Result<Vec<u8>, Status> {
    serde_json::to_vec(message).map_err(|error| Status::internal(error.to_string()))
}

fn last_message(failure: Option<&Status>) -> Vec<u8> {
    let end = failure.map_or(json!({}), |status| json!({ "error": error::to_json(status) }));
    with_prefix(END_OF_STREAM, end.to_string().as_bytes())
}

fn with_prefix(flags: u8, json: &[u8]) -> Vec<u8> {
    let length = u32::try_from(json.len()).expect("a reply is a few MiB");
    [&[flags], &length.to_be_bytes()[..], json].concat()
}

/// To gRPC, a unary reply is a stream of one.
struct Call {
    replies: Streaming<DynamicMessage>,
    deadline: Option<Instant>,
}

impl Call {
    async fn start(
        routes: Router,
        method: MethodDescriptor,
        request: Request<Body>,
    ) -> Result<Self, Status> {
        let (head, body) = request.into_parts();
        let deadline = request::deadline(&head.headers)?;
        let message = until(deadline, request::message(&method, &head, body)).await?;

        let path = head.uri.into_parts().path_and_query.expect("the path named the method");
        let metadata = MetadataMap::from_headers(head.headers);
        let mut request = tonic::Request::from_parts(metadata, head.extensions, message);
        if let Some(deadline) = deadline {
            // So that a waiting Dequeue answers before it.
            request.set_timeout(deadline - Instant::now());
        }
        let mut client = Grpc::new(routes);
        let replies = client.server_streaming(request, path, DynamicCodec(method.output()));
        Ok(Self { replies: until(deadline, replies).await?.into_inner(), deadline })
    }

    async fn next(&mut self) -> Result<Option<DynamicMessage>, Status> {
        until(self.deadline, self.replies.message()).await
    }
}

async fn until<T>(
    deadline: Option<Instant>,
    step: impl Future<Output = Result<T, Status>>,
) -> Result<T, Status> {
    let Some(deadline) = deadline else { return step.await };
    let late = |_| Status::deadline_exceeded("the time given in Connect-Timeout-Ms has passed");
    timeout_at(deadline, step).await.map_err(late)?
}

/// Holds the type of the replies.
#[derive(Clone)]
struct DynamicCodec(MessageDescriptor);

impl Codec for DynamicCodec {
    type Encode = DynamicMessage;
    type Decode = DynamicMessage;
    type Encoder = ProstEncoder<DynamicMessage>;
    type Decoder = Self;

    fn encoder(&mut self) -> Self::Encoder {
        ProstEncoder::new(Default::default())
    }

    fn decoder(&mut self) -> Self {
        self.clone()
    }
}

impl Decoder for DynamicCodec {
    type Item = DynamicMessage;
    type Error = Status;

    fn decode(&mut self, bytes: &mut DecodeBuf<'_>) -> Result<Option<DynamicMessage>, Status> {
        let reply = DynamicMessage::decode(self.0.clone(), bytes);
        reply.map(Some).map_err(|error| Status::internal(error.to_string()))
    }
}
