package registry

import (
	"bytes"
	"encoding/json"
	"io"
	"mime"
	"net/http"
	"strings"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	rpc "atoll.dev/atoll/apis/registry/v1alpha1"
)

// unaryRequests make the request of each call that is no stream.
var unaryRequests = map[string]func() proto.Message{
	rpc.RegistryRegisterProcedure:   func() proto.Message { return &rpc.RegisterRequest{} },
	rpc.RegistryUnregisterProcedure: func() proto.Message { return &rpc.UnregisterRequest{} },
	rpc.RegistryFindProcedure:       func() proto.Message { return &rpc.FindRequest{} },
}

const (
	unaryAdvice = "send the header Content-Type: application/json"
	watchAdvice = "Watch is a stream: send the header Content-Type: application/connect+json, " +
		"and put a zero byte and the length in four bytes before the JSON, " +
		`as in printf '\0\0\0\0\25{"namespace": "shop"}'`
)

// screen answers the mistakes of those who write their calls by hand. Connect would refuse a wrong Content-Type with
// no message and JSON in words of its own, and no interceptor would count either.
func screen(next http.Handler, counters *counters) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, message := findMistake(r)
		if message == "" {
			next.ServeHTTP(w, r)
			return
		}
		counters.refused(connect.CodeInvalidArgument)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		// It fails only if the caller has gone.
		_ = json.NewEncoder(w).Encode(map[string]any{"code": connect.CodeInvalidArgument, "message": message})
	})
}

// findMistake returns no message for a call that Connect is to answer.
func findMistake(r *http.Request) (status int, message string) {
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // It is empty for one that is invalid.
	newRequest, unary := unaryRequests[r.URL.Path]
	switch {
	case r.Method != http.MethodPost || strings.HasPrefix(mediaType, "application/grpc"):
		return 0, ""
	case r.URL.Path == rpc.RegistryWatchProcedure && !strings.HasPrefix(mediaType, "application/connect+"):
		return http.StatusUnsupportedMediaType, watchAdvice
	case !unary || mediaType == "application/proto":
		return 0, ""
	case mediaType != "application/json":
		return http.StatusUnsupportedMediaType, unaryAdvice
	case r.Header.Get("Content-Encoding") != "":
		return 0, ""
	}
	text, err := io.ReadAll(io.LimitReader(r.Body, maxRequest+1))
	r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(text), r.Body))
	if err != nil || len(text) > maxRequest {
		return 0, ""
	}
	if err := strictJSON("").Unmarshal(text, newRequest()); err != nil {
		return http.StatusBadRequest, err.Error()
	}
	return 0, ""
}
