FROM python:3.12-slim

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
