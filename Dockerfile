FROM python:3.13-slim

# Without fonts, the text in an SVG is not drawn.
RUN apt-get update && apt-get install --yes --no-install-recommends fontconfig-config fonts-dejavu-core \
    && rm -r /var/lib/apt/lists/*

COPY . /src
RUN pip install --no-cache-dir '/src[cad,cluster,svg]' && rm -r /src \
    && useradd --create-home shapeseek && install -d -o shapeseek /data

USER shapeseek
WORKDIR /data
# A container's loopback is its own, so it listens on every address, and will not start without a key.
ENV SHAPESEEK_STORE=/data/store SHAPESEEK_HOST=0.0.0.0 SHAPESEEK_LOG_FORMAT=json
VOLUME /data
EXPOSE 50051 8080
# Docker may give every container an http_proxy, which the check must not use.
HEALTHCHECK --start-period=90s \
    CMD no_proxy=127.0.0.1 python -c "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/health')"
ENTRYPOINT ["shapeseek"]
CMD ["up"]
