# From the root of the repository:  docker build --file deploy/Dockerfile --tag circlegame .
# The image has only the `sim` back end, which protects nothing, unless FEATURES names another.

FROM rust:1.94-bookworm AS build
ARG FEATURES=""
# The `sgx` feature builds with protoc.
RUN apt-get update && apt-get install -y --no-install-recommends protobuf-compiler
WORKDIR /source
COPY . .
RUN cargo install --locked --path crates/circlegame --features "$FEATURES" --root /built

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates libssl3 \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /built/bin/circlegame /usr/local/bin/
USER 65532:65532
ENV CIRCLEGAME_LISTEN=0.0.0.0:7878 CIRCLEGAME_LOG_FORMAT=json
EXPOSE 7878
ENTRYPOINT ["circlegame"]
CMD ["serve"]
