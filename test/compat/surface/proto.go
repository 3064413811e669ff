//go:build compat

package surface

import (
	"fmt"
	"os"
	"os/exec"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
)

// Proto returns the calls, messages and fields of the .proto files below dir, as the program buf compiles them:
// "proto atoll.registry.v1alpha1.Record.uid".
func Proto(buf, dir string) (Surface, error) {
	cmd := exec.Command(buf, "build", "--exclude-imports", "--as-file-descriptor-set", "--output", "-")
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	compiled, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("compiling the .proto files in %s: %w", dir, err)
	}
	var set descriptorpb.FileDescriptorSet
	if err := proto.Unmarshal(compiled, &set); err != nil {
		return nil, err
	}
	s := Surface{}
	for _, file := range set.GetFile() {
		name := "proto " + file.GetPackage()
		s.add(name)
		s.addMessages(name, file.GetMessageType())
		s.addEnums(name, file.GetEnumType())
		s.addServices(name, file.GetService())
	}
	return s, nil
}

func (s Surface) addMessages(parent string, messages []*descriptorpb.DescriptorProto) {
	for _, message := range messages {
		name := parent + "." + message.GetName()
		s.add(name, parent)
		for _, field := range message.GetField() {
			item := s.add(name+"."+field.GetName(), name)
			item.offer("the number %d", field.GetNumber())
			item.offer("the JSON name %s", field.GetJsonName())
			item.offer("the type %s %s%s", field.GetLabel(), field.GetType(), field.GetTypeName())
			if field.OneofIndex != nil {
				item.demand("is in the oneof %s", message.GetOneofDecl()[field.GetOneofIndex()].GetName())
			}
		}
		s.addMessages(name, message.GetNestedType())
		s.addEnums(name, message.GetEnumType())
	}
}

func (s Surface) addEnums(parent string, enums []*descriptorpb.EnumDescriptorProto) {
	for _, enum := range enums {
		item := s.add(parent+"."+enum.GetName(), parent)
		for _, value := range enum.GetValue() {
			item.offer("the value %s = %d", value.GetName(), value.GetNumber())
		}
	}
}

func (s Surface) addServices(parent string, services []*descriptorpb.ServiceDescriptorProto) {
	side := func(stream bool, message string) string {
		if stream {
			return "stream " + message
		}
		return message
	}
	for _, service := range services {
		name := parent + "." + service.GetName()
		s.add(name, parent)
		for _, method := range service.GetMethod() {
			item := s.add(name+"."+method.GetName(), name)
			item.offer("the request %s", side(method.GetClientStreaming(), method.GetInputType()))
			item.offer("the response %s", side(method.GetServerStreaming(), method.GetOutputType()))
		}
	}
}
