# Build from the root of the checkout: docker build -f deploy/Dockerfile -t whystuck .
ARG GO_IMAGE=golang:1.26
FROM --platform=$BUILDPLATFORM $GO_IMAGE AS build
WORKDIR /src
COPY go.mod go.sum ./
COPY cmd cmd
COPY internal internal
ARG TARGETOS TARGETARCH VERSION
# The image has no time zone files, and a CronJob's schedule may name a zone.
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -tags timetzdata \
    -ldflags "-s -X github.com/whystuck/whystuck/internal/app/cli.release=$VERSION" -o /whystuck ./cmd/whystuck

FROM scratch
# For an API server with a public certificate.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /whystuck /whystuck
COPY LICENSE /LICENSE
USER 65532:65532
EXPOSE 8477
ENTRYPOINT ["/whystuck"]
