package registry

import (
	"fmt"
	"strings"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	rpc "atoll.dev/atoll/apis/registry/v1alpha1"
)

// forms have an example of each request.
var forms = map[protoreflect.Name]string{
	"RegisterRequest": `{"ttl": "30s", "record": {"namespace": "shop", "name": "vm-1", "service": "legacy", ` +
		`"addresses": ["192.0.2.7"], "ports": [{"name": "http", "port": 9090}]}}`,
	"UnregisterRequest": `{"namespace": "shop", "name": "vm-1"}`,
	"FindRequest":       `{"namespace": "shop", "service": "legacy"}`,
}

// formError says what is wrong with a request, and shows one that is right.
type formError struct {
	fault   string
	request proto.Message
}

func (e *formError) Error() string {
	return fmt.Sprintf("%s. A request looks like %s", e.fault, forms[proto.MessageName(e.request).Name()])
}

// required are the fields that each message must have.
var required = map[protoreflect.Name][]protoreflect.Name{
	"RegisterRequest":   {"record"},
	"Record":            {"namespace", "name", "service", "addresses"},
	"UnregisterRequest": {"namespace", "name"},
	"FindRequest":       {"namespace"},
}

// checkComplete refuses a request that lacks a field, in whichever protocol it came.
func checkComplete(request proto.Message) error {
	where, lacking := theBody, missingFields(request)
	if register, ok := request.(*rpc.RegisterRequest); ok && len(lacking) == 0 {
		where, lacking = `"record"`, missingFields(register.GetRecord())
	}
	if len(lacking) == 0 {
		return nil
	}
	return connect.NewError(connect.CodeInvalidArgument,
		&formError{fault: where + " lacks " + strings.Join(lacking, ", "), request: request})
}

func missingFields(message proto.Message) (quoted []string) {
	m := message.ProtoReflect()
	for _, name := range required[m.Descriptor().Name()] {
		if !m.Has(m.Descriptor().Fields().ByName(name)) {
			quoted = append(quoted, fmt.Sprintf("%q", name))
		}
	}
	return quoted
}
