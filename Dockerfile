# The last stage, which is the default, only serves. `--target checks` can also run scheduled checks and scans.
ARG OPENTOFU_VERSION=1.11.5
FROM ghcr.io/opentofu/opentofu:${OPENTOFU_VERSION}-minimal AS opentofu

FROM python:3.11-slim AS base

COPY pyproject.toml constraints.txt README.md /src/
COPY store /src/store
COPY migrations /src/migrations
RUN pip install --no-cache-dir -c /src/constraints.txt /src
RUN useradd --uid 10001 --create-home driftlog && install -d -o driftlog -m 700 /data

USER 10001
VOLUME /data
EXPOSE 8750
HEALTHCHECK --interval=10s --start-period=30s \
    CMD ["python", "-c", "import urllib.request as http; http.urlopen('http://127.0.0.1:8750/readyz', timeout=5)"]
ENTRYPOINT ["driftlog"]
CMD ["serve", "--data", "/data", "--listen", "0.0.0.0:8750"]

FROM base AS checks
USER root
RUN apt-get update && apt-get install -y --no-install-recommends git openssh-client && rm -rf /var/lib/apt/lists/*
COPY --from=opentofu /usr/local/bin/tofu /usr/local/bin/tofu
USER 10001

FROM base AS server
