package remote

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/hashicorp/consul/api"
	"k8s.io/apimachinery/pkg/types"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/consul/catalog"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/problem"
)

// Outcome is what came of a plan.
type Outcome struct {
	Done []catalog.Change
	// Refusals has a Problem for each Change that Consul would not take.
	Refusals []*problem.Problem
	// Stale are the changes before which someone else wrote. The catalog must be read again.
	Stale []catalog.Change
}

// endpoint is what stays when an instance gets another name or port.
type endpoint struct {
	service          types.NamespacedName
	cluster, address string
}

func endpointOf(i *catalog.Instance) endpoint { return endpoint{i.Service(), i.Cluster(), i.Address} }

// contentRefused are the codes with which Consul refuses what is in a transaction.
var contentRefused = []int{http.StatusBadRequest, http.StatusConflict, http.StatusRequestEntityTooLarge}

// run is one Apply.
type run struct {
	*Client
	Outcome
	existing *catalog.Catalog
	// unregistered are the live endpoints whose new instance was not taken. They keep their old one.
	unregistered map[endpoint]bool
}

// Apply makes changes in their order, and notes each in existing. One that is refused holds up no other.
func (c *Client) Apply(ctx context.Context, existing *catalog.Catalog, changes []catalog.Change) (Outcome, error) {
	r := &run{Client: c, existing: existing, unregistered: map[endpoint]bool{}}
	for len(changes) > 0 {
		t := txn{tenancy: c.tenancy}
		for len(changes) > 0 && t.add(changes[0]) {
			changes = changes[1:]
		}
		if err := r.commit(ctx, t.changes); err != nil {
			return r.Outcome, err
		}
	}
	return r.Outcome, nil
}

// commit makes changes that fit one transaction.
func (r *run) commit(ctx context.Context, changes []catalog.Change) error {
	t := txn{tenancy: r.tenancy}
	for _, change := range changes {
		if !r.premature(change) {
			t.add(change)
		}
	}
	if len(t.changes) == 0 {
		return nil
	}
	var answer api.TxnResponse
	err := r.put(ctx, t.ops, &answer)
	switch status, _ := errors.AsType[api.StatusError](err); {
	case err == nil:
		return r.record(&t, answer.Results)
	case len(failedOps(status)) > 0:
		return r.commit(ctx, r.withoutFailed(&t, failedOps(status)))
	case !slices.Contains(contentRefused, status.Code):
		return err
	case len(t.changes) == 1:
		r.refuse(t.changes[0], status.Body)
		return nil
	}
	// Consul does not say which change it refuses, or has been given lower limits. So each half is tried.
	if err := r.commit(ctx, t.changes[:len(t.changes)/2]); err != nil {
		return err
	}
	return r.commit(ctx, t.changes[len(t.changes)/2:])
}

// failedOps returns the operations that rolled a transaction back, if Consul's answer names them.
func failedOps(status api.StatusError) api.TxnErrors {
	var answer api.TxnResponse
	if status.Code != http.StatusConflict || json.Unmarshal([]byte(status.Body), &answer) != nil {
		return nil
	}
	return answer.Errors
}

// premature reports whether a removal must wait, since what was to come before it failed.
func (r *run) premature(c catalog.Change) bool {
	return (c.Verb == catalog.Deregister && r.unregistered[endpointOf(c.Instance)]) ||
		(c.Verb == catalog.DeleteNode && len(r.Stale) > 0)
}

// put sends one transaction. A refusal of its content is returned as it is, and any other failure as a Problem.
func (r *run) put(ctx context.Context, ops []json.RawMessage, answer *api.TxnResponse) error {
	token, err := r.token()
	if err != nil {
		return err
	}
	if err := kube.CheckLeaderLock(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	_, err = r.api.Raw().Write("/v1/txn", ops, answer, (&api.WriteOptions{Token: token}).WithContext(ctx))
	if status, _ := errors.AsType[api.StatusError](err); err == nil || slices.Contains(contentRefused, status.Code) {
		return err
	}
	return r.explain(err)
}

// record notes the changes of a transaction that went through.
// It counts the results, since Consul reports success for a service whose node is missing.
func (r *run) record(t *txn, results api.TxnResults) error {
	if len(results) != t.results {
		return problem.New(v1alpha1.ReasonRejected, "Consul confirmed only a part of a transaction: see its log")
	}
	results = slices.DeleteFunc(results, func(result *api.TxnResult) bool { return result.Service == nil })
	for _, change := range t.changes {
		if change.Verb == catalog.Register && len(results) > 0 {
			change.Instance.ModifyIndex, results = results[0].Service.ModifyIndex, results[1:]
		}
		r.existing.Note(change)
	}
	r.Done = append(r.Done, t.changes...)
	return nil
}

// withoutFailed returns the changes of a transaction that were not why it was rolled back.
func (r *run) withoutFailed(t *txn, failures api.TxnErrors) (rest []catalog.Change) {
	causes := map[int]string{}
	for _, failure := range slices.Backward(failures) { // The first of a Change's is the cause of the others.
		causes[t.owners[min(max(failure.OpIndex, 0), len(t.owners)-1)]] = failure.What
	}
	for i, change := range t.changes {
		if cause, failed := causes[i]; failed {
			r.refuse(change, cause)
		} else {
			rest = append(rest, change)
		}
	}
	return rest
}

func (r *run) refuse(change catalog.Change, cause string) {
	what := "node " + change.Node.Name
	if change.Instance != nil {
		what = "service " + change.Instance.Name + " on " + what
	}
	if change.Verb == catalog.Register && change.Instance.Check.Status != catalog.Critical {
		r.unregistered[endpointOf(change.Instance)] = true
	}
	switch {
	case strings.Contains(cause, "index is stale") || strings.Contains(cause, "Missing service registration"):
		r.Stale = append(r.Stale, change)
	case strings.Contains(cause, "Permission denied"):
		r.Refusals = append(r.Refusals, problem.New(v1alpha1.ReasonPermissionDenied,
			`Consul denies the write of %s: the ACL token needs node_prefix %q and service_prefix "", `+
				`both with policy = "write"`,
			what, catalog.NodeName(r.existing.Set, "")))
	default:
		r.Refusals = append(r.Refusals, problem.New(v1alpha1.ReasonRejected, "Consul refuses %s: %.300s", what, cause))
	}
}
