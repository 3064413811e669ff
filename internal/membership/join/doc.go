// Package join is how a cluster proves that it may be a member under an ID.
//
// A join file carries the credentials from the leader to the member. The member's controller checks them with every
// heartbeat, and `atollctl join` does so before it changes anything, so both explain a failure in the same words.
//
// It reaches the leader through package leadercache, and imports no controller and nothing of atollctl.
package join
