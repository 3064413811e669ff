// Package chaos runs three members and a leader through seeded user actions and
// faults, and checks Atoll's promise against a model that shares no code with it.
//
// A run is a series of rounds. Each takes some steps, ends its faults, does what
// docs/failure.md tells an operator to do, and waits for every cluster to equal the model.
package chaos
