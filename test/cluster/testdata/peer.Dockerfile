# metrics-server's static binary as an image, for the switching test.
FROM scratch
ARG BINARY
COPY $BINARY /metrics-server
USER 1000
ENTRYPOINT ["/metrics-server"]
