# Build from the project root: docker build -f deploy/Dockerfile -t liac .
FROM python:3.15-slim AS build
COPY pyproject.toml README.md /source/
COPY liac /source/liac
COPY pipeline /source/pipeline
COPY stages /source/stages
RUN python -m venv /opt/liac && /opt/liac/bin/pip install --no-cache-dir /source

FROM python:3.15-slim
RUN useradd --uid 1000 --user-group --home-dir /var/lib/liac liac \
    && install -d -o liac -g liac /etc/liac /var/lib/liac /var/cache/liac
COPY --from=build /opt/liac /opt/liac
# Kernels are compiled for the host's CPU at the first start, so their cache is a volume and not a layer.
ENV PATH=/opt/liac/bin:$PATH NUMBA_CACHE_DIR=/var/cache/liac CREDENTIALS_DIRECTORY=/run/credentials
USER 1000:1000
WORKDIR /var/lib/liac
VOLUME ["/var/lib/liac", "/var/cache/liac"]
EXPOSE 8420
HEALTHCHECK --start-period=5m --timeout=15s \
    CMD ["python", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8420/healthz')"]
ENTRYPOINT ["liac"]
CMD ["run", "--config=/etc/liac/liac.toml", "--output=/var/lib/liac", "--listen=0.0.0.0:8420"]
