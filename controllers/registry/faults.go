package registry

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	rpc "atoll.dev/atoll/apis/registry/v1alpha1"
)

// This file says in plain words why protojson has refused a request. It never decides what is accepted.

const theBody = "the body"

// findFault returns the first fault of a request that does not decode.
func findFault(text []byte, request protoreflect.MessageDescriptor) string {
	if len(bytes.TrimSpace(text)) == 0 {
		return "the body is empty"
	}
	if err := json.Unmarshal(text, new(json.RawMessage)); err != nil {
		return fmt.Sprintf("the body is not JSON (%v)", err)
	}
	return cmp.Or(objectFault(theBody, text, request), "the body has a field twice")
}

// objectFault returns "" if each field is right by itself.
func objectFault(where string, text json.RawMessage, message protoreflect.MessageDescriptor) string {
	var object map[string]json.RawMessage
	if json.Unmarshal(text, &object) != nil || object == nil {
		return mustBe(where, text, "an object, in { }")
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		field := fieldOf(message, key)
		if field == nil {
			return fmt.Sprintf("%s has the unknown field %.40q%s", where, key, rightPlace(message, key))
		}
		if !decodes(field, object[key]) {
			return fieldFault(field, object[key])
		}
	}
	return ""
}

func fieldOf(message protoreflect.MessageDescriptor, key string) protoreflect.FieldDescriptor {
	return cmp.Or(message.Fields().ByJSONName(key), message.Fields().ByTextName(key))
}

func decodes(field protoreflect.FieldDescriptor, value json.RawMessage) bool {
	alone := fmt.Appendf(nil, "{%q: %s}", field.JSONName(), value)
	return protojson.Unmarshal(alone, dynamicpb.NewMessage(field.ContainingMessage())) == nil
}

// rightPlace returns a clause for a field that is only at the wrong depth.
func rightPlace(message protoreflect.MessageDescriptor, key string) string {
	register := new(rpc.RegisterRequest).ProtoReflect().Descriptor()
	record := new(rpc.Record).ProtoReflect().Descriptor()
	switch {
	case message == register && fieldOf(record, key) != nil:
		return `, which belongs inside "record"`
	case message == record && fieldOf(register, key) != nil:
		return `, which belongs beside "record"`
	case key == "record":
		return ", which only Register takes"
	}
	return ""
}

// fieldFault is for a value that does not decode.
func fieldFault(field protoreflect.FieldDescriptor, value json.RawMessage) string {
	name := fmt.Sprintf("%q", field.JSONName())
	if !field.IsList() {
		return valueFault(name, field, value)
	}
	var items []json.RawMessage
	if json.Unmarshal(value, &items) != nil {
		return mustBe(name, value, "a list, in [ ]")
	}
	for _, item := range items {
		if !decodes(field, fmt.Appendf(nil, "[%s]", item)) {
			return valueFault("an item of "+name, field, item)
		}
	}
	return ""
}

func valueFault(where string, field protoreflect.FieldDescriptor, value json.RawMessage) string {
	switch {
	case field.Kind() == protoreflect.StringKind:
		return mustBe(where, value, "text, in quotes")
	case field.Kind() != protoreflect.MessageKind: // Ports are the only numbers.
		return mustBe(where, value, "a whole number from 1 to 65535")
	case field.Message().Name() == "Duration":
		return mustBe(where, value, "seconds with an s, in quotes"+asSeconds(value))
	case field.Message().Name() == "Timestamp":
		return where + " is set by the registry: leave it out"
	}
	return objectFault(where, value, field.Message())
}

// asSeconds returns a clause with the duration that was meant by a value such as 300 or "5m".
func asSeconds(value json.RawMessage) string {
	text := strings.ToLower(strings.NewReplacer(`"`, "", " ", "").Replace(string(value)))
	for _, spelling := range []string{text, text + "s"} {
		if meant, err := time.ParseDuration(spelling); err == nil && meant >= time.Millisecond {
			return fmt.Sprintf(`: write "%.12gs"`, meant.Seconds())
		}
	}
	return ""
}

func mustBe(where string, value json.RawMessage, form string) string {
	return fmt.Sprintf("%s is %.40s, and must be %s", where, bytes.ToValidUTF8(value, []byte("?")), form)
}
