package v1alpha1

// AnnotationUnreadable names the fields that were left out of an object as it was read, since their stored
// values do not fit their Go types. It is put on the reader's copy, and is not stored.
const AnnotationUnreadable = "atoll.dev/unreadable"
