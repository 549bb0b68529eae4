# From the root of the repository:  docker build --file deploy/Dockerfile --tag circlegame .
# The image has only the `sim` back end, which protects nothing, unless FEATURES names another.
# `--target sgx --build-arg FEATURES=sgx` adds the enclave that `cargo xtask sgx build` signed.

FROM rust:1.94-bookworm AS build
ARG FEATURES=""
# The `sgx` feature builds with protoc.
RUN apt-get update && apt-get install -y --no-install-recommends protobuf-compiler
WORKDIR /source
COPY . .
RUN cargo install --locked --path crates/circlegame --features "$FEATURES" --root /built

FROM debian:bookworm-slim AS server
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /built/bin/circlegame /usr/local/bin/
USER 65532:65532
ENV CIRCLEGAME_LISTEN=0.0.0.0:7878 CIRCLEGAME_LOG_FORMAT=json
EXPOSE 7878
ENTRYPOINT ["circlegame"]
CMD ["serve"]

FROM server AS sgx
# An old builder runs every stage, and fails one that finds nothing to copy. So the README comes too.
COPY README.md target/sgx/enclave.* /usr/local/lib/circlegame/
ENV CIRCLEGAME_BACKEND=sgx CIRCLEGAME_ENCLAVE=/usr/local/lib/circlegame/enclave.sgxs

# The last stage is the default.
FROM server
