# Go compiles for the image's platform by itself, so nothing is emulated.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETARCH
ARG VERSION=devel
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    make dist PLATFORMS="linux/$TARGETARCH" VERSION="$VERSION" && \
    mkdir unpacked volume && \
    tar -xzf dist/lakeward-*.tar.gz --strip-components=1 -C unpacked

# CA certificates, /tmp and the user 65532, and no shell.
FROM gcr.io/distroless/static-debian13:nonroot
COPY --from=build /src/unpacked/lakeward /usr/local/bin/
COPY --from=build /src/unpacked/LICENSE /src/unpacked/NOTICES /usr/share/doc/lakeward/
COPY --from=build --chown=65532:65532 /src/volume /var/lib/lakeward/
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
# The default data directory and lake lie in the working directory.
WORKDIR /var/lib/lakeward
VOLUME /var/lib/lakeward
# On these addresses the server starts only with --users or --allow-anonymous.
ENV LAKEWARD_KAFKA=:9092 LAKEWARD_HTTP=:8081
EXPOSE 9092 8081
ENTRYPOINT ["lakeward"]
CMD ["serve"]
