// Package encoded compares values of Kubernetes' own types by their protobuf, which is much quicker than reflection.
// It imports no client.
package encoded

import "bytes"

// Alike reports whether two values would be stored alike.
// It is not for custom resources: those have only the Marshal of their metadata.
func Alike[T interface{ Marshal() ([]byte, error) }](a, b T) bool {
	first, firstErr := a.Marshal()
	second, secondErr := b.Marshal()
	return firstErr == nil && secondErr == nil && bytes.Equal(first, second)
}
