package v1alpha1

// The reasons for a label or an annotation that does nothing.
const (
	// ReasonUnknownKey says that Atoll has no such key.
	ReasonUnknownKey = "UnknownKey"
	// ReasonMisplacedKey says that the key belongs on another kind of object, or is no label.
	ReasonMisplacedKey = "MisplacedKey"
)
