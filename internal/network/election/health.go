package election

import (
	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/problem"
)

// Health says why gateway, the result of Choose, cannot carry traffic. It returns nil if it can.
func Health(gateway *v1alpha1.ClusterGateway, candidates []Candidate) *problem.Problem {
	switch {
	case len(candidates) == 0:
		return problem.New(v1alpha1.ReasonNoCandidate,
			"no Node is a gateway candidate: run `kubectl label node NODE %s=true`", v1alpha1.GatewayCandidate)
	case gateway == nil:
		return problem.New(v1alpha1.ReasonNodeNotReady,
			"no gateway candidate is both ready and valid: repair one, or label another Node %s=true",
			v1alpha1.GatewayCandidate)
	case incumbent(gateway, Facts{Candidates: candidates}).fitness() == down:
		return problem.New(v1alpha1.ReasonNodeNotReady,
			"the gateway Node %s is not a ready candidate or has a silent agent, "+
				"and no other can take over now: repair it, or label another Node %s=true",
			gateway.Spec.NodeName, v1alpha1.GatewayCandidate)
	}
	return nil
}

// Invalid says which candidates have unusable marks or addresses. It returns nil if none has.
func Invalid(candidates []Candidate) *problem.Problem {
	var problems []*problem.Problem
	for _, c := range candidates {
		problems = append(problems, c.Problem)
	}
	return problem.Join(problems...)
}
