package converge

import "atoll.dev/atoll/internal/problem"

// InOrder makes some writes whose order matters, such as those that move an endpoint from one slice to another.
//
// It stops at the first write that fails, since a later one could remove an endpoint that has not arrived in its new
// place. A Problem does not stop it, and is returned instead: an object that can never be written must not keep dead
// endpoints in the others.
func InOrder[W any](writes []W, write func(W) error) (problems []*problem.Problem, _ error) {
	for _, w := range writes {
		p, err := problem.Split(write(w))
		if err != nil {
			return problems, err
		}
		if p != nil {
			problems = append(problems, p)
		}
	}
	return problems, nil
}
