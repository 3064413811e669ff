// Package converge is the only code that creates, updates or deletes derived
// objects. A reconciler gathers facts and hands a Writer a pure function from
// what exists to what is wanted; the Writer keeps four rules:
//
//  1. Never update what is being deleted. The update would succeed, then vanish
//     with the object. The function sees nothing there, and if it wants an
//     object the caller gets a Problem until the old one is gone.
//  2. Write against the version you saw. On a conflict the object is read from
//     the API server and the function decides again.
//  3. No change, no write.
//  4. Touch only what is yours. An object without the Writer's labels or marks is a Problem too.
//
// Renew writes a heartbeat, and RetryingRejections tries again what the API server found invalid.
//
// Callers must watch the objects that they write. That event is what repairs a
// decision made on a cache that was behind, and what ends a Problem.
//
// The package knows no kind of Atoll's, and imports no other part of it but the
// API's constants, kube and problem.
package converge
