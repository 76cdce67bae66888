FROM python:3.13-slim

COPY . /src
RUN pip install --no-cache-dir /src && rm -r /src \
    && useradd --create-home shapeseek && install -d -o shapeseek /data

USER shapeseek
WORKDIR /data
# A container's loopback is its own, so it listens on every address, and will not start without a key.
ENV SHAPESEEK_STORE=/data/store SHAPESEEK_HOST=0.0.0.0 SHAPESEEK_LOG_FORMAT=json
VOLUME /data
EXPOSE 50051 8080
HEALTHCHECK --start-period=90s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8080/health')"]
ENTRYPOINT ["shapeseek"]
CMD ["up"]
