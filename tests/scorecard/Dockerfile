FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETARCH
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 GOOS=linux GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w" -o /rayguard-scorecard ./tests/scorecard

FROM scratch
COPY --from=build /rayguard-scorecard /rayguard-scorecard
USER 65532:65532
