# There is no default password or key. The first time:
#
#   (umask 077; echo "KEEPLINE_POSTGRES_PASSWORD=$(openssl rand -hex 24)" >> .env)
#   docker compose run --rm -T service keys create --tenant default    # prints the API key, once
#   docker compose up --detach --wait
name: keepline

x-keepline: &keepline
  build: .
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Calls that have begun get 10 seconds to finish.
  stop_grace_period: 20s
  depends_on:
    postgres:
      condition: service_healthy
  environment:
    KEEPLINE_DATABASE_URL: postgresql://keepline@postgres:5432/keepline
    # Outside the URL, a password needs no escaping.
    PGPASSWORD: &password ${KEEPLINE_POSTGRES_PASSWORD:?set it in .env, as the top of docker-compose.yml shows}
    # These are passed on when they are set. The service calls the models too, for Consolidate and recall.
    KEEPLINE_EXTRACTOR_MODEL:
    KEEPLINE_EXTRACTOR_BASE_URL:
    KEEPLINE_EXTRACTOR_API_KEY:
    KEEPLINE_EXTRACTOR_EXTRA_BODY:
    KEEPLINE_EXTRACTOR_BATCH_TOKENS:
    KEEPLINE_EXTRACTOR_TIMEOUT:
    KEEPLINE_EMBEDDING_MODEL:
    KEEPLINE_EMBEDDING_BASE_URL:
    KEEPLINE_EMBEDDING_API_KEY:
    KEEPLINE_RECALL_TIMEOUT:
    KEEPLINE_IDLE_SECONDS:
    KEEPLINE_LOG_LEVEL:

services:
  postgres:
    image: pgvector/pgvector:pg18
    restart: unless-stopped
    # An error's detail or statement can quote a conversation.
    command: [postgres, -c, log_error_verbosity=terse, -c, log_min_error_statement=panic]
    shm_size: 256mb
    environment:
      POSTGRES_USER: keepline
      POSTGRES_PASSWORD: *password
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      # Over TCP, because the temporary server that creates the database listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, keepline]
      interval: 2s
      start_period: 60s

  service:
    <<: *keepline
    command: [serve, --host, 0.0.0.0, --no-worker]
    ports:
      - 127.0.0.1:50051:50051
      - 127.0.0.1:8051:8051
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - |
          import grpc
          from grpc_health.v1 import health_pb2 as pb, health_pb2_grpc as rpc
          reply = rpc.HealthStub(grpc.insecure_channel("127.0.0.1:50051")).Check(pb.HealthCheckRequest(), timeout=3)
          raise SystemExit(reply.status != reply.SERVING)
      interval: 10s
      start_period: 30s

  worker:
    <<: *keepline
    # It serves /metrics and nothing else.
    command: [worker, --host, 0.0.0.0, --http-port, "8051"]
    ports:
      - 127.0.0.1:8052:8051

volumes:
  postgres:
