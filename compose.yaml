# docs/operations.md has the steps. ./config holds config.toml and the studies; .env holds POSTGRES_PASSWORD.
name: xinglin

x-xinglin: &xinglin
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s # longer than server.drain_seconds
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file: .env # also for REDCAP_TOKEN, HTTPS_PROXY and any XINGLIN_ secret
  environment:
    XINGLIN_CONFIG: /etc/xinglin/config.toml
    XINGLIN_DATABASE__URL: postgresql://xinglin@postgres/xinglin
    XINGLIN_REDIS__URL: redis://valkey
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
  volumes:
    - ./config:/etc/xinglin
    - state:/var/lib/xinglin
  networks: [default, data]
  depends_on:
    postgres: { condition: service_healthy }
    valkey: { condition: service_started }

services:
  server:
    <<: *xinglin
    ports: ["127.0.0.1:8080:8080"] # for an HTTPS proxy on this machine

  worker:
    <<: *xinglin
    command: worker
    healthcheck: { disable: true } # it has no port; the server's /readyz says whether it is alive

  postgres:
    image: postgres:18
    restart: unless-stopped
    # By default an error's log entry quotes the statement and the row, which may hold a message.
    command: postgres -c log_error_verbosity=terse -c log_min_error_statement=panic
    shm_size: 256mb
    environment:
      POSTGRES_USER: xinglin
      POSTGRES_PASSWORD: *password
    volumes: ["postgres:/var/lib/postgresql"]
    networks: [data]
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username xinglin
      interval: 5s
      retries: 24

  valkey:
    image: valkey/valkey:9
    restart: unless-stopped
    command: [valkey-server, --save, ""] # it carries only job ids
    networks: [data]

networks:
  data: { internal: true }

volumes:
  postgres:
  state:
