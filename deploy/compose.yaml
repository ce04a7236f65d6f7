# PostgreSQL and two replicas on one host. docs/production.md has the first run.
name: workqueue

x-workqueue: &workqueue
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment:
    WORKQUEUE_DATABASE_URL: postgres://workqueue@postgres:5432/workqueue
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?put a random POSTGRES_PASSWORD in deploy/.env}
  depends_on:
    postgres:
      condition: service_healthy
  restart: unless-stopped
  stop_grace_period: 15s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  # There is no TLS here, so the ports are for this host alone.
  replica-1:
    <<: *workqueue
    ports: ["127.0.0.1:50051:50051"]

  replica-2:
    <<: *workqueue
    ports: ["127.0.0.1:50052:50051"]

  # For the commands that need the database: docker compose run --rm admin key list
  admin:
    <<: *workqueue
    profiles: [admin]
    command: [--help]
    restart: "no"
    # It prints keys.
    logging:
      driver: none

  postgres:
    image: postgres:15-bookworm
    environment:
      POSTGRES_USER: workqueue
      POSTGRES_PASSWORD: *password
      POSTGRES_INITDB_ARGS: --data-checksums
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the server that sets the database up listens only on a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=workqueue]
      interval: 2s
      retries: 30
    restart: unless-stopped
    stop_grace_period: 1m

volumes:
  postgres:
