FROM caddy:2.11-alpine AS proxy

RUN apk add --no-cache curl \
    && adduser -S -D -H -u 10002 metaserver \
    && chown -R metaserver /data /config
COPY deploy/Caddyfile /etc/caddy/Caddyfile
USER metaserver


# The last stage, so that a plain `docker build` gives it.
FROM python:3.12-slim AS metaserver

# For health checks: starting Python for each would take processor time from the timed roles.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends curl \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /source
COPY requirements.lock .
RUN pip install --no-cache-dir --require-hashes -r requirements.lock
COPY . .
RUN pip install --no-cache-dir --no-deps . \
    && useradd --system --create-home metaserver \
    && install -d -o metaserver -m 700 /data

USER metaserver
WORKDIR /home/metaserver
ENV METASERVER_DATA_DIR=/data
VOLUME /data
EXPOSE 8000 8001
ENTRYPOINT ["metaserver"]
CMD ["serve", "--host", "0.0.0.0"]
