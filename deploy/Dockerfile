# From the repository's root: docker build -f deploy/Dockerfile -t dynring .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=devel
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath \
      -ldflags "-s -w -X dynring/cmd/internal/cli.release=$VERSION" -o /out/bin/ ./cmd/... && \
    mkdir /out/empty

FROM scratch
COPY --from=build /out/bin /usr/local/bin
# A new volume takes its owner from the folder that it covers.
COPY --from=build --chown=65532:65532 /out/empty /var/lib/dynring
COPY --from=build --chown=65532:65532 /out/empty /tmp
USER 65532:65532
EXPOSE 7070 7071 7072 7072/udp 9042 2181
CMD ["dynd", "--config", "/etc/dynring/dynd.yaml"]
