FROM --platform=$BUILDPLATFORM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
ARG VERSION=dev
RUN GOOS=$TARGETOS GOARCH=$TARGETARCH make build VERSION=$VERSION && mkdir /state

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /src/bin/usersync /usr/local/bin/usersync
# A new volume inherits this directory's owner.
COPY --from=build --chown=65532:65532 /state /var/lib/usersync
ENV USERSYNC_STATE_DIR=/var/lib/usersync
VOLUME /var/lib/usersync
# Numeric, so that Kubernetes can enforce runAsNonRoot.
USER 65532:65532
EXPOSE 8080 9090
ENTRYPOINT ["/usr/local/bin/usersync"]
CMD ["run"]
