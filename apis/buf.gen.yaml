version: v2
inputs:
- directory: apis
plugins:
- local: [go, tool, -modfile=hack/tools/go.mod, protoc-gen-go]
  out: apis
  opt: paths=source_relative
- local: [go, tool, -modfile=hack/tools/go.mod, protoc-gen-connect-go]
  out: apis
  opt: [paths=source_relative, package_suffix, simple]
