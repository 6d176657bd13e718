FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/rawi && /opt/rawi/bin/pip install --no-cache-dir .

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --create-home rawi && install -d -o rawi -g rawi -m 700 /var/lib/rawi
COPY --from=build /opt/rawi /opt/rawi
ENV PATH=/opt/rawi/bin:$PATH RAWI_DATA_DIR=/var/lib/rawi
USER 10001
WORKDIR /var/lib/rawi
VOLUME /var/lib/rawi
EXPOSE 8000
# Not urllib, which would ask a proxy that the environment names.
HEALTHCHECK --interval=15s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
CMD ["rawi", "serve", "--host", "0.0.0.0"]
