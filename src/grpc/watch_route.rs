//! Watch on the wire, with a buffer for each message.
//!
//! tonic keeps a stream's buffer, at the size of its largest message, for as long as the stream
//! lasts. For a thousand idle watchers that would be gigabytes.

use std::convert::Infallible;

use axum::{
    body::Bytes,
    http::{HeaderMap, HeaderValue, Request, Response, header},
};
use futures_util::{StreamExt, future::ready, stream};
use http_body::Frame;
use http_body_util::StreamBody;
use prost::Message;
use tonic::{Status, Streaming, body::Body, metadata::MetadataMap};

use super::{Api, Codec, MAX_REQUEST_BYTES, PREFIX_BYTES};
use crate::proto::{WatchRequest, WatchResponse, item_service_server::ItemService};

pub const PATH: &str = "/workqueue.v1.ItemService/Watch";

pub async fn serve(api: Api, request: Request<Body>) -> Result<Response<Body>, Infallible> {
    let messages = async {
        let (head, body) = request.into_parts();
        let decoder = Codec::<WatchResponse, WatchRequest>::default();
        let mut requests = Streaming::new_request(decoder, body, None, Some(MAX_REQUEST_BYTES));
        let message = requests.message().await?;
        let message = message.ok_or_else(|| Status::internal("the call has no request"))?;
        let metadata = MetadataMap::from_headers(head.headers);
        api.watch(tonic::Request::from_parts(metadata, head.extensions, message)).await
    };
    let messages = match messages.await {
        Ok(messages) => messages.into_inner(),
        Err(status) => return Ok(status.into_http()),
    };
    // hyper asks for nothing more after the first trailers.
    let frames = messages.chain(stream::once(ready(Err(Status::ok(""))))).map(|message| {
        Ok::<_, Infallible>(message.map_or_else(trailers, |message| data(&message)))
    });
    let mut response = Response::new(Body::new(StreamBody::new(frames)));
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
    Ok(response)
}

fn data(message: &WatchResponse) -> Frame<Bytes> {
    let length = message.encoded_len();
    let mut bytes = Vec::with_capacity(PREFIX_BYTES + length);
    bytes.push(0);
    bytes.extend(u32::try_from(length).expect("a reply is a few MiB").to_be_bytes());
    message.encode_raw(&mut bytes);
    Frame::data(bytes.into())
}

fn trailers(status: Status) -> Frame<Bytes> {
    let mut trailers = HeaderMap::new();
    status.add_header(&mut trailers).expect("its text and details are escaped");
    Frame::trailers(trailers)
}
