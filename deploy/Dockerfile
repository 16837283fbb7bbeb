# From the checkout's root: docker build --file deploy/Dockerfile --tag goldtrace .
FROM python:3.13-slim AS build
WORKDIR /checkout
COPY . .
RUN python -m venv /opt/goldtrace \
    && /opt/goldtrace/bin/pip install --no-cache-dir --constraint constraints.txt '.[server]'

FROM python:3.13-slim
RUN useradd --uid 10001 --create-home goldtrace && install -d -o goldtrace -m 700 /data
COPY --from=build /opt/goldtrace /opt/goldtrace
ENV PATH=/opt/goldtrace/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    GOLDTRACE_HOME=/data
# A number, so that Kubernetes can see that it is not root.
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 4317 4318
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:4318/readyz')"]
ENTRYPOINT ["goldtrace"]
CMD ["serve", "--host", "0.0.0.0"]
