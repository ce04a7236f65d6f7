//! HTTP/JSON on the gRPC port, as the Connect protocol defines it, and the console.

mod call;
mod console;
mod error;
mod guard;
mod json;
mod monitoring;
mod request;

use std::{
    convert::Infallible,
    net::SocketAddr,
    sync::Arc,
    task::{Context, Poll},
};

use axum::{
    Router,
    body::Body,
    http::{HeaderMap, Method, Request, StatusCode, Version, header},
    response::{IntoResponse, Response},
    routing::future::RouteFuture,
};
use futures_util::future::{BoxFuture, Either};
use tonic::{Status, service::Routes};
use tower_service::Service;

pub use self::error::response as refusal;
use self::request::Framing;
use crate::{client::Client, engine::Engine, grpc, monitor::Monitor};

/// In the extensions of each request that came over TLS.
#[derive(Clone, Copy)]
pub struct OverTls;

/// Passes gRPC calls straight to the routes, and translates the rest for them.
#[derive(Clone)]
pub struct Gateway {
    routes: Router,
    console: Router,
    engine: Arc<Engine>,
    monitor: Arc<Monitor>,
    on_loopback: bool,
}

impl Gateway {
    pub fn new(
        routes: Routes,
        engine: Arc<Engine>,
        monitor: Arc<Monitor>,
        address: SocketAddr,
    ) -> Self {
        let routes = routes.prepare();
        Self {
            console: console::routes(Arc::clone(&engine), Client::in_process(routes.clone())),
            routes: routes.into_axum_router(),
            engine,
            monitor,
            on_loopback: address.ip().to_canonical().is_loopback(),
        }
    }

    async fn answer(self, request: Request<Body>) -> Response {
        if let Some(response) = monitoring::probe(&self.monitor, &request) {
            return response;
        }
        let trusts_loopback = self.on_loopback && !self.engine.keyring().is_required();
        if let Err(status) = guard::check(&request, trusts_loopback) {
            return error::response(&status);
        }
        if monitoring::is_scrape(&request) {
            return monitoring::metrics(&self.engine, &self.monitor, request.headers()).await;
        }
        let path = request.uri().path();
        if console::serves(path) {
            return self.console.clone().call(request).await.into_response();
        }
        let Some(method) = json::method(path) else {
            let status = Status::unimplemented(
                "no method has this path; write /workqueue.v1.SERVICE/METHOD",
            );
            return (StatusCode::NOT_FOUND, error::response(&status)).into_response();
        };
        if request.method() != Method::POST {
            let refusal = error::response(&Status::unimplemented("every call is a POST"));
            return (StatusCode::METHOD_NOT_ALLOWED, [(header::ALLOW, "POST")], refusal)
                .into_response();
        }
        let framing = Framing::of(&method);
        let expected = framing.content_type();
        if !has_content_type(request.headers(), expected) {
            let status = Status::unimplemented(format!(
                "Content-Type must be {expected}, in UTF-8; gRPC needs HTTP/2"
            ));
            let accepted = [("accept-post", expected)];
            return (StatusCode::UNSUPPORTED_MEDIA_TYPE, accepted, error::response(&status))
                .into_response();
        }
        // The routes would refuse it too, but only after its body had been read here.
        if method.parent_service().full_name() != tonic_health::pb::health_server::SERVICE_NAME
            && let Err(status) = grpc::admit(&self.engine, path, request.headers()).await
        {
            return call::refuse(framing, &status);
        }
        match framing {
            Framing::Unary => call::unary(self.routes, method, request).await,
            Framing::Stream => call::stream(self.routes, method, request).await,
        }
    }
}

impl Service<Request<tonic::body::Body>> for Gateway {
    type Response = Response;
    type Error = Infallible;
    type Future = Either<RouteFuture<Infallible>, BoxFuture<'static, Result<Response, Infallible>>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<tonic::body::Body>) -> Self::Future {
        if is_from_grpc_client(&request) {
            return Either::Left(self.routes.call(request));
        }
        let answer = self.clone().answer(request.map(Body::new));
        Either::Right(Box::pin(async { Ok(answer.await) }))
    }
}

/// Such a call skips the guard, since behind a proxy its authority may be any name. A page can
/// choose its content type, but cannot POST without an Origin.
fn is_from_grpc_client<B>(request: &Request<B>) -> bool {
    let headers = request.headers();
    let suffix = headers
        .get(header::CONTENT_TYPE)
        .and_then(|value| value.as_bytes().strip_prefix(b"application/grpc"));
    matches!(suffix, Some([] | [b'+' | b';', ..]))
        && request.version() == Version::HTTP_2
        && request.method() == Method::POST
        && !headers.contains_key(header::ORIGIN)
}

fn has_content_type(headers: &HeaderMap, expected: &str) -> bool {
    let given = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    given.and_then(|text| text.parse::<mime::Mime>().ok()).is_some_and(|given| {
        given.essence_str() == expected
            && given.get_param(mime::CHARSET).is_none_or(|charset| charset == mime::UTF_8)
    })
}
