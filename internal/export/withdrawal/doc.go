// Package withdrawal is the protocol by which an export ends.
package withdrawal
