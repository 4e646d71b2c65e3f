# Set the three secrets in the environment or in .env. None has a default.
services:
  driftlog:
    build:
      context: .
      target: ${DRIFTLOG_TARGET:-server}
    restart: unless-stopped
    depends_on:
      postgres:
        condition: service_healthy
    environment:
      DRIFTLOG_DATABASE: postgresql://driftlog@postgres/driftlog
      DRIFTLOG_PUBLIC_URL: ${DRIFTLOG_PUBLIC_URL:-http://127.0.0.1:8750}
      DRIFTLOG_EGRESS_PROXY: ${DRIFTLOG_EGRESS_PROXY:-}
      PGPASSWORD: ${POSTGRES_PASSWORD:?make one with openssl rand -hex 24}
      DRIFTLOG_KEY: ${DRIFTLOG_KEY:?make one with openssl rand -base64 32, and keep a copy}
      DRIFTLOG_ADMIN_TOKEN: ${DRIFTLOG_ADMIN_TOKEN:?make one with openssl rand -hex 24}
    ports:
      - 127.0.0.1:8750:8750
    volumes:
      - driftlog:/data
    stop_grace_period: 45s
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as http; http.urlopen('http://127.0.0.1:8750/readyz', timeout=5)"]
      interval: 10s
      start_period: 30s

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: driftlog
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?make one with openssl rand -hex 24}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, driftlog]
      interval: 5s
      retries: 12

volumes:
  driftlog:
  postgres:
