# `buf generate` rewrites the Go files under proto/. The plugins are pinned
# here so that they stay out of go.mod.
version: v2
plugins:
  - local: [go, run, google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12]
    out: proto
    opt: paths=source_relative
  - local: [go, run, google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2]
    out: proto
    opt: paths=source_relative
  - local: [go, run, github.com/planetscale/vtprotobuf/cmd/protoc-gen-go-vtproto@v0.6.1-0.20240319094008-0393e58bdf10]
    out: proto
    opt:
      - paths=source_relative
      - features=marshal+unmarshal+size+pool
      # A pooled message has ResetVT, which keeps its slices and their elements
      # for the next use. The messages between nodes need that.
      - pool=github.com/weir/weir/proto/weir/peer/v2.*
