package registry

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// strictJSON is a connect.Codec of that name. Connect's own drops unknown fields,
// so a port in the wrong place would register the wrong one without a word.
type strictJSON string

// forms have an example of each request.
var forms = map[protoreflect.Name]string{
	"RegisterRequest": `{"ttl": "30s", "record": {"namespace": "shop", "name": "vm-1", "service": "legacy", ` +
		`"addresses": ["192.0.2.7"], "ports": [{"name": "http", "port": 9090}]}}`,
	"UnregisterRequest": `{"namespace": "shop", "name": "vm-1"}`,
	"FindRequest":       `{"namespace": "shop", "service": "legacy"}`,
}

func (c strictJSON) Name() string { return string(c) }

func (strictJSON) Marshal(message any) ([]byte, error) {
	return protojson.Marshal(message.(proto.Message))
}

func (strictJSON) Unmarshal(text []byte, into any) error {
	message := into.(proto.Message)
	if err := protojson.Unmarshal(text, message); err != nil {
		return fmt.Errorf("%.300w: write it as %s", err, forms[proto.MessageName(message).Name()])
	}
	return nil
}
