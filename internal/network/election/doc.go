// Package election decides which Node is a member's gateway. It is pure, and imports no client.
//
// # How a gateway is chosen
//
//  1. A Node that is labelled or annotated atoll.dev/gateway=true is a candidate: [Consider], in candidate.go.
//  2. Each candidate gets the address at which peers would reach it: gatewaySpec, in address.go. One with a bad mark or
//     no usable address is invalid, and is never elected.
//  3. The agent on each candidate renews a Lease twice a second: [AgentReport.Write], in agentlease.go. An agent that
//     misses five renewals of another is silent: [AgentMonitor.State], in agentmonitor.go.
//  4. Each candidate is fit, leaving (cordoned, or its agent has resigned) or down (not Ready, or its agent is silent):
//     Candidate.fitness, in choose.go.
//  5. The challenger is the fittest valid candidate. Ties go to the agent that has missed the fewest renewals, and then
//     to the first name: Candidate.outranks, in choose.go.
//  6. The current gateway stays unless the challenger is strictly fitter. One that peers know of also stays while the
//     leader is out of reach, since they could not learn of another: [Choose], in choose.go.
//
// To prefer other Nodes, change step 5. To make the gateway move for another reason, change step 4.
//
// The controller in controllers/member/gateway gathers the [Facts] and writes the result. It reports [Health] and
// [Invalid], in health.go, as conditions.
package election
