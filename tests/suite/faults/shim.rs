//! A gRPC server that passes calls on to a real one, and lies about some of them.

use std::{convert::Infallible, sync::Arc};

use axum::http;
use futures_util::{StreamExt, TryFutureExt};
use prost::Message;
use tonic::{
    Request, Response, Status,
    body::Body,
    server::Grpc,
    transport::{Server, server::TcpIncoming},
};
use tonic_prost::ProstCodec;
use tower::{ServiceExt, service_fn};

use super::liar::{Liar, Lie};
use crate::support::*;

pub fn in_front_of(server: &Api, lie: Lie) -> Api {
    let (port, liar) = (Port::reserve(), Arc::new(Liar::new(server.clone(), lie)));
    let service = service_fn(move |call| answer(liar.clone(), call));
    let incoming = TcpIncoming::from(port.listen()).with_nodelay(Some(true));
    tokio::spawn(Server::builder().serve_with_incoming(service, incoming));
    Api::connect(port.address)
}

async fn answer(
    liar: Arc<Liar>,
    call: http::Request<Body>,
) -> Result<http::Response<Body>, Infallible> {
    let liar = &*liar;
    Ok(match call.uri().path().rsplit('/').next().unwrap() {
        "CreateQueue" => unary(call, |it| liar.create_queue(it)).await,
        "GetQueueStats" => unary(call, |it| liar.get_queue_stats(it)).await,
        "CreateItems" => unary(call, |it| liar.create_items(it)).await,
        "ListItems" => unary(call, |it| liar.list_items(it)).await,
        "Dequeue" => unary(call, |it| liar.dequeue(it)).await,
        "ExtendLease" => unary(call, |it| liar.extend_lease(it)).await,
        "Settle" => unary(call, |it| liar.settle(it)).await,
        "Watch" => {
            let lie = liar.lie;
            let watch = service_fn(|request: Request<WatchRequest>| {
                let is_resumed = !request.get_ref().cursor.is_empty();
                liar.server.watch(request.into_inner()).map_ok(move |stream| {
                    Response::new(stream.map(move |it| Ok(lie.retell(it?, is_resumed))))
                })
            });
            Grpc::new(ProstCodec::default()).server_streaming(watch, call).await
        }
        _ => {
            let reply = liar.server.channel().oneshot(call).await;
            reply.unwrap_or_else(|error| Status::from_error(error.into()).into_http())
        }
    })
}

async fn unary<T, U, F>(call: http::Request<Body>, handle: impl Fn(T) -> F) -> http::Response<Body>
where
    T: Message + Default + 'static,
    U: Message + 'static,
    F: Future<Output = Reply<U>>,
{
    let service = service_fn(|it: Request<T>| handle(it.into_inner()).map_ok(Response::new));
    Grpc::new(ProstCodec::<U, T>::default()).unary(service, call).await
}
