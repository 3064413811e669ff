//go:build compat

package surface

import (
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
)

const releasedProto = `syntax = "proto3";
package shop;
service Registry { rpc Watch(Record) returns (stream Record); }
message Record { string name = 1; int32 port = 2; }
enum State { UNKNOWN = 0; READY = 1; }
`

var _ = DescribeTable("A .proto file",
	func(old, replacement, wanted string) {
		read := func(text string) Surface {
			buf := must(filepath.Abs("../../../bin/buf"))
			return must(Proto(buf, writeFiles(map[string]string{"shop.proto": text})))
		}
		expectBreak(Compare(read(releasedProto), read(edited(releasedProto, old, replacement))), wanted)
	},
	Entry("changes its package", "shop", "store", "`proto shop` is gone"),
	Entry("loses a call", "Watch", "Follow", "`proto shop.Registry.Watch` is gone"),
	Entry("stops streaming", "stream ", "", "`proto shop.Registry.Watch` has lost the response stream"),
	Entry("renames a field", "name", "title", "`proto shop.Record.name` is gone"),
	Entry("renumbers a field", "port = 2", "port = 3", "`proto shop.Record.port` has lost the number 2"),
	Entry("changes a type", "int32", "repeated int32", "`proto shop.Record.port` has lost the type"),
	Entry("renumbers a value", "READY = 1", "READY = 2", "`proto shop.State` has lost the value READY = 1"),
	Entry("gains a field", "port = 2;", "port = 2; string zone = 3;", none),
)
