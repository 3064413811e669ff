// Package election decides which Node is a member's gateway. It is pure, and imports no client.
//
// # How a gateway is chosen
//
//  1. A Node that is labelled or annotated atoll.dev/gateway=true is a candidate: [Consider], in candidate.go.
//  2. Each candidate gets the address at which peers would reach it: gatewaySpec, in address.go. One with a bad mark or
//     no usable address is invalid, and is never elected.
//  3. The agent on each candidate renews a Lease twice a second: [AgentReport.Write], in agentlease.go. An agent that
//     misses five renewals of another is silent: [AgentMonitor.State], in agentmonitor.go.
//  4. The three fittest besides the gateway are its standbys: nextInLine, in choose.go. They and the gateway probe the
//     peers and the other Nodes. One that another has lost unnoticed is dead, and one that reaches less than another
//     is cut off: markDead and markCutOff, in reach.go.
//  5. Each candidate is fit, leaving (cordoned, or its agent has resigned), unwanted (it lacks an external address),
//     cut off, or down (dead, not Ready, or its agent is silent): Candidate.fitness, in choose.go.
//  6. The challenger is the fittest standby. Ties go to the agent that has missed the fewest renewals, and then to the
//     first name: Candidate.outranks, in choose.go.
//  7. The current gateway stays unless the challenger is strictly fitter: [Choose], in choose.go.
//  8. While the leader is out of reach, the gateway moves only to a standby that peers know of, and only if it is dead
//     or every peer can follow: chooseWithoutLeader, in noleader.go.
//
// To prefer other Nodes, change step 6. To make the gateway move for another reason, change step 5.
//
// The controller in controllers/member/gateway gathers the [Facts] and writes the result. It reports [Health] and
// [Invalid], in health.go, as conditions. What the probes say of the member's own Nodes is in nodes.go.
package election
