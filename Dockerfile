# Any image with a shell, CA certificates and the Go version of go.mod.
ARG BUILDER_IMAGE=golang:1.26

# Go cross-compiles, so the builder runs natively whatever the target.
FROM --platform=$BUILDPLATFORM ${BUILDER_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY LICENSE ./
COPY cmd cmd
COPY pkg pkg
ARG TARGETARCH
ARG VERSION=unknown
# False lets the build share a cache with plain `go build`, at the price of file paths in the binary.
ARG TRIMPATH=true
RUN CGO_ENABLED=0 GOOS=linux GOARCH=$TARGETARCH \
    go build -trimpath=$TRIMPATH -ldflags "-s -w -X main.version=$VERSION" -o /out/holdfast ./cmd/holdfast
# The link serves manifests that give `command: [/metrics-server]`, so that swapping only the image works.
RUN ln -s holdfast /out/metrics-server && cp LICENSE /out/

FROM scratch
ARG VERSION=unknown
LABEL org.opencontainers.image.title=holdfast \
      org.opencontainers.image.version=$VERSION \
      org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/ /
# Numeric, or the kubelet cannot verify runAsNonRoot.
USER 1000:1000
ENTRYPOINT ["/holdfast"]
