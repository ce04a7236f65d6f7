# From the top of the checkout: docker build -f deploy/Dockerfile -t workqueue .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked

FROM debian:bookworm-slim
# The roots that mail, webhooks and traces trust.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /source/target/release/workqueue /usr/local/bin/workqueue
RUN install -d -o 65532 -g 65532 -m 700 /data

USER 65532:65532
WORKDIR /data
VOLUME /data
# The server refuses this address until a key exists. See docs/production.md.
ENV WORKQUEUE_LISTEN=0.0.0.0:50051
ENV WORKQUEUE_LOG_FORMAT=json
EXPOSE 50051
HEALTHCHECK --interval=10s --timeout=8s --start-period=60s CMD ["workqueue", "health"]
ENTRYPOINT ["workqueue"]
CMD ["serve"]
