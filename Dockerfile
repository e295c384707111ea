# Untested: this image has never been built or run. docs/deployment.md says how to use it.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETARCH
ARG VERSION
ENV CGO_ENABLED=0 GOARCH=$TARGETARCH
WORKDIR /src
COPY go.mod go.sum ./
COPY archive/iceberg/substrait/go.mod archive/iceberg/substrait/
RUN go mod download
COPY . .
RUN go build -trimpath -o /out/penstock \
        -ldflags "-s -w -X github.com/penstock-io/penstock/core/version.release=$VERSION" ./cmd/penstock \
    && tools/dist/notices.sh >/out/THIRD-PARTY-NOTICES \
    && mkdir /out/data

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/penstock /usr/bin/penstock
COPY --from=build /src/LICENSE /out/THIRD-PARTY-NOTICES /usr/share/doc/penstock/
COPY --from=build --chown=65532:65532 /out/data /var/lib/penstock
USER 65532:65532
WORKDIR /var/lib/penstock
VOLUME /var/lib/penstock
EXPOSE 9092 8080 9644
ENTRYPOINT ["/usr/bin/penstock"]
# Flags, not variables, so that "serve --config FILE" replaces them all.
CMD ["serve", "--data-dir", "/var/lib/penstock", "--kafka-addr", "0.0.0.0:9092", "--http-addr", "0.0.0.0:8080", "--admin-addr", "0.0.0.0:9644"]
