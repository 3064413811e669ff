// Package diagnose finds what is broken, and says how to fix it: along the path of one
// Service, or in the installation of a cluster. Its types are the JSON of `atollctl trace`
// and `atollctl check`. It changes nothing, and only atollctl may import it.
package diagnose

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/problem"
)

// State is the outcome of one hop or check.
type State string

// The values of State.
const (
	Fine   State = "fine"
	Broken State = "broken"
	// RuledOut is for a path that cannot work in a cluster. That is no fault, since another can.
	RuledOut State = "ruled out"
	// NotVisible is for what the contexts that were given cannot tell.
	NotVisible State = "not visible"
)

// Finding is the result of one hop or check in one cluster.
type Finding struct {
	Subject string `json:"subject"`
	// Cluster is a context's name or, for a member that has none, its ID.
	Cluster string `json:"cluster,omitempty"`
	State   State  `json:"state"`
	// Detail names, for what is broken, the cause and the fix.
	Detail string `json:"detail"`
}

func fine(format string, args ...any) Finding {
	return Finding{State: Fine, Detail: fmt.Sprintf(format, args...)}
}

func broken(format string, args ...any) Finding {
	return Finding{State: Broken, Detail: fmt.Sprintf(format, args...)}
}

func ruledOut(format string, args ...any) Finding {
	return Finding{State: RuledOut, Detail: fmt.Sprintf(format, args...)}
}

func notVisible(format string, args ...any) Finding {
	return Finding{State: NotVisible, Detail: fmt.Sprintf(format, args...)}
}

// failed is broken for a Problem. Any other error only keeps us from seeing.
func failed(err error) Finding {
	if p, _ := problem.Split(err); p != nil {
		return broken("%s: %s", p.Reason, p.Message)
	}
	return notVisible("%v", err)
}

// of returns f with its subject and its cluster.
func (f Finding) of(subject, cluster string) Finding {
	f.Subject, f.Cluster = subject, cluster
	return f
}

// worst joins those findings that have the worst state. It returns ifNone for no findings.
func worst(findings []Finding, ifNone Finding) Finding {
	details := map[State][]string{}
	for _, f := range findings {
		details[f.State] = append(details[f.State], f.Detail)
	}
	for _, state := range []State{Broken, NotVisible, Fine} {
		if len(details[state]) > 0 {
			return Finding{State: state, Detail: problem.Few(details[state], "; ")}
		}
	}
	return ifNone
}

// firstBad returns the Problem of the first of some types of condition that is bad, or nil.
func firstBad[T ~string](conditions []metav1.Condition, types ...T) error {
	for _, conditionType := range types {
		if c := meta.FindStatusCondition(conditions, string(conditionType)); c != nil && report.Bad(*c) {
			return problem.From(c)
		}
	}
	return nil
}
