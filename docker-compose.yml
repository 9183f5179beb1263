# PostgreSQL, Redis and the five roles on one machine. docs/operator.md says what to put in .env.

x-role: &role
  build: .
  init: true
  restart: unless-stopped
  environment:
    DATABASE_URL: postgres://metaserver:${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}@postgres/metaserver
    REDIS_URL: redis://redis/0
    METASERVER_PUBLIC_URL: ${METASERVER_PUBLIC_URL:-http://localhost:8000}
    METASERVER_GATEWAY_URL: ${METASERVER_GATEWAY_URL:-http://localhost:8001}
    METASERVER_INTERNAL_GATEWAY_URL: http://gateway:8001
    METASERVER_ALLOWED_NETWORKS: ${METASERVER_ALLOWED_NETWORKS:-}
  volumes:
    - data:/data
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

services:
  web:
    <<: *role
    command: [web, --host, 0.0.0.0]
    ports: ["8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 10s
      start_period: 60s
  gateway:
    <<: *role
    command: [gateway, --host, 0.0.0.0]
    ports: ["8001:8001"]
  dispatcher:
    <<: *role
    command: [dispatcher]
  worker:
    <<: *role
    command: [worker]
  beat:
    <<: *role
    command: [beat]

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: metaserver
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, metaserver]
      interval: 5s
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

volumes:
  data:
  postgres:
