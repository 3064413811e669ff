package registry

import (
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// strictJSON is a connect.Codec of that name. Connect's own drops unknown fields,
// so a port in the wrong place would register the wrong one without a word.
type strictJSON string

func (c strictJSON) Name() string { return string(c) }

func (strictJSON) Marshal(message any) ([]byte, error) {
	return protojson.Marshal(message.(proto.Message))
}

func (strictJSON) Unmarshal(text []byte, into any) error {
	request := into.(proto.Message)
	if protojson.Unmarshal(text, request) != nil {
		return &formError{fault: findFault(text, request.ProtoReflect().Descriptor()), request: request}
	}
	return nil
}
