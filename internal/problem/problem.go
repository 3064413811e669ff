// Package problem is an error that a person can act on. It carries the reason
// and the message of the condition that will report it, so the rule that fails
// is also the one that explains. It imports nothing of Atoll's.
package problem

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Problem is an error that lasts until someone acts, as opposed to a failure worth retrying at once.
// A nil *Problem means that all is well.
type Problem struct {
	// Reason is one CamelCase word, part of the API.
	Reason string
	// Message names the cause and the next step.
	Message string
	// Field is the one for which an API server has rejected a write, if it has named one.
	Field string
}

// New returns a Problem with a formatted message.
func New[R ~string](reason R, format string, args ...any) *Problem {
	return &Problem{Reason: string(reason), Message: fmt.Sprintf(format, args...)}
}

// From returns the Problem that a condition reports, or nil for a nil condition.
func From(c *metav1.Condition) *Problem {
	if c == nil {
		return nil
	}
	return &Problem{Reason: c.Reason, Message: c.Message}
}

func (p *Problem) Error() string { return p.Message }

// Split separates a Problem from any other error. At most one result is set.
func Split(err error) (*Problem, error) {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p, nil
	}
	return nil, err
}

// Join returns one Problem that tells of several, or nil if all are nil. It
// names only the first few, so that a condition does not grow with the cluster.
func Join(problems ...*Problem) *Problem {
	// Sorted, since a message that changes with the order of a map would be written again and again.
	problems = slices.DeleteFunc(slices.Clone(problems), func(p *Problem) bool { return p == nil })
	slices.SortFunc(problems, func(a, b *Problem) int { return cmp.Compare(a.Message, b.Message) })
	if len(problems) == 0 {
		return nil
	}
	var messages []string
	for _, p := range problems {
		messages = append(messages, p.Message)
	}
	return &Problem{Reason: problems[0].Reason, Message: Few(messages, "; ")}
}

// maxListed is how many items Few names.
const maxListed = 3

// Few joins the first items of a list, and counts the rest.
func Few(items []string, separator string) string {
	if more := len(items) - maxListed; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:maxListed], separator), more)
	}
	return strings.Join(items, separator)
}

// Condition returns a condition that is true, unless there is a Problem.
func Condition[T ~string](conditionType T, p *Problem) metav1.Condition {
	if p == nil {
		return metav1.Condition{
			Type:   string(conditionType),
			Status: metav1.ConditionTrue,
			Reason: string(conditionType),
		}
	}
	return metav1.Condition{
		Type:    string(conditionType),
		Status:  metav1.ConditionFalse,
		Reason:  p.Reason,
		Message: fmt.Sprintf("%.2000s", p.Message), // It may quote a server's answer, which has no limit of its own.
	}
}
