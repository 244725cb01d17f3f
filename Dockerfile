FROM python:3.11-slim AS build
WORKDIR /src
COPY . .
RUN python -m venv /opt/xinglin && /opt/xinglin/bin/pip install --no-cache-dir --constraint constraints.txt '.[photos,voice,mcp]'

FROM python:3.11-slim
COPY --from=build /opt/xinglin /opt/xinglin
RUN useradd --uid 1000 --create-home --home-dir /var/lib/xinglin xinglin
ENV PATH=/opt/xinglin/bin:$PATH \
    XINGLIN_STATE_DIR=/var/lib/xinglin \
    XINGLIN_SERVER__HOST=0.0.0.0 \
    XINGLIN_SERVER__PORT=8080
USER 1000
WORKDIR /var/lib/xinglin
VOLUME /var/lib/xinglin
EXPOSE 8080
HEALTHCHECK --start-period=2m \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8080); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["xinglin"]
CMD ["serve"]
