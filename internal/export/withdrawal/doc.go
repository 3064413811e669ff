// Package withdrawal is the whole protocol by which an export ends. It decides, and imports no client.
//
// An export can vanish from the leader because its owner meant it, or through a slip or a restored backup. A reader
// cannot tell which, so it never drops anything for absence alone. The owner is the member that published the export.
// A reader is a member's importer or the Consul sync.
//
// The owner:
//
//  1. Marks an export that it no longer wants as withdrawn, and deletes it a lease later (withdraw.go).
//  2. Keeps a Ledger of the exports that it does want (ledger.go).
//  3. Confirms them with each heartbeat: it raises a counter on its Lease, and puts a roster of their names beside it
//     (confirmation.go).
//
// A reader:
//
//  4. Notes what the initial list of each connection showed, since that may come from a backup (initiallist.go). It
//     also notes on each copy which version of the source it was made from (source.go).
//  5. Polls the owners' Leases while it waits for a confirmation (reader.go). Only the second rise of the counter
//     counts, since the first may have been prepared before the wait began (wait.go).
//  6. Uses, retains or drops each export (verdict.go). Decide is the rule: to change when a vanished export is
//     dropped, change it there.
//  7. Applies that rule, with what it has polled, to one export (judge.go) or to all of a Service's (service.go).
//  8. Lets no endpoint from the initial list take traffic from another until its owner has confirmed (unconfirmed.go).
//
// A reader drops all of an owner's exports at once when membership.PeerGone says so. The leader applies Decide too,
// to keep a gateway whose export has vanished, but it polls no Leases.
//
// docs/withdrawal.md has the stored formats, the limits of the protocol and how it is tested.
package withdrawal
