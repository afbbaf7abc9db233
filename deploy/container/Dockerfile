# From the top of the source tree: docker build -f deploy/container/Dockerfile -t picket:0.1.0 .
FROM debian:12-slim AS build
COPY . /source
RUN /source/deploy/setup build \
    && CC=$(/source/deploy/compiler) meson setup /build /source \
    && meson install -C /build --strip --destdir /staged

FROM debian:12-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        ca-certificates libc-ares2 libcurl4 libev4 libjansson4 libmicrohttpd12 libssl3 zlib1g \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/picket --shell /usr/sbin/nologin picket \
    && install -d -o picket -g picket -m 700 /var/lib/picket \
    && mkdir /etc/picket
COPY --from=build /staged/usr/local/bin /usr/local/bin
COPY deploy/container/picket-health /usr/local/bin/picket-health

USER 10001:10001
# A directory inside the volume, because Picket must own it and a volume's top often belongs to root.
ENV STATE_DIRECTORY=/var/lib/picket/state
VOLUME /var/lib/picket
EXPOSE 26379 9479
HEALTHCHECK --interval=10s --timeout=5s CMD ["picket-health"]
ENTRYPOINT ["picket"]
CMD ["/etc/picket/sentinel.conf", "--sentinel", "http-port", "9479"]
