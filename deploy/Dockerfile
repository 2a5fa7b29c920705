# From the repository's root:
#   docker build -f deploy/Dockerfile -t seatrial .
#   docker run -v "$PWD:/etc/seatrial:ro" -v seatrial:/var/lib/seatrial -p 127.0.0.1:9464:9464 seatrial
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked -p seatrial

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/target/release/seatrial /usr/local/bin/
RUN install -d -o 10001 -g 10001 /var/lib/seatrial
USER 10001:10001
# Where OAuth tokens are kept: in the volume.
ENV XDG_STATE_HOME=/var/lib
VOLUME /var/lib/seatrial
WORKDIR /etc/seatrial
EXPOSE 9464
ENTRYPOINT ["seatrial"]
CMD ["monitor", "--db", "/var/lib/seatrial/seatrial.db", "--listen", "0.0.0.0:9464"]
