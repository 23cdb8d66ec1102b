# Set POSTGRES_PASSWORD (letters and digits) and STRIPE_WEBHOOK_SECRET, edit config/hookkeeper.toml,
# and run `docker compose up --build`. Put deploy/nginx.conf or your own TLS proxy in front.

name: hookkeeper

x-hookkeeper: &hookkeeper
  build:
    context: ../..
    dockerfile: deploy/docker/Dockerfile
  environment:
    DATABASE_URL: postgresql://hookkeeper:${POSTGRES_PASSWORD:?}@postgres/hookkeeper
    REDIS_URL: redis://redis:6379/0
    STRIPE_WEBHOOK_SECRET: ${STRIPE_WEBHOOK_SECRET:?}
  volumes:
    - ./config:/etc/hookkeeper:ro
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_started
  init: true
  restart: unless-stopped
  stop_grace_period: 15m # Hookkeeper itself kills what outlasts the handlers' longest timeout.
  logging:
    driver: local # It rotates, which the default does not.

services:
  web:
    <<: *hookkeeper
    command: [web, --bind, "0.0.0.0:8000"]
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as web; web.urlopen("http://127.0.0.1:8000/readyz", timeout=5)
      interval: 15s
      start_period: 30s

  worker:
    <<: *hookkeeper
    command: [worker]
    deploy:
      replicas: 3

  scheduler:
    <<: *hookkeeper
    command: [scheduler]

  postgres:
    image: postgres:17
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: hookkeeper
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=hookkeeper]
      interval: 2s
      retries: 30
    restart: unless-stopped

  redis:
    image: redis:7
    command: [redis-server, --save, ""] # It holds nothing that the database does not.
    restart: unless-stopped

volumes:
  postgres:
