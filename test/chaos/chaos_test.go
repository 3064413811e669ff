//go:build slow

package chaos

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

var (
	seed  = flag.Uint64("seed", 1, "what decides the steps")
	steps = flag.Int("steps", 50, "how many user actions and faults to take")
	paths = flag.String("paths", "tunnel", "the path that the members offer: tunnel or proxy")
)

const (
	lease         = 3 * time.Second
	namespace     = "chaos"
	stepsPerRound = 25
)

// run is one seed's sandbox, model and faults.
type run struct {
	*harness.Set
	random  *rand.Rand
	violate context.CancelCauseFunc
	journal []string
	// proxied is set if the members offer only the Proxy path.
	proxied bool

	model *model
	// readyNode is the number of each member's one ready Node.
	readyNode map[string]int
	pods      int
	faults    []fault
	backup    backup
	// spared members have no fault of their own in this round, so nothing excuses the loss of their endpoints.
	spared map[string]bool
	// forgotten has the members that must be admitted again.
	forgotten map[string]bool
	// mistyped is the Service whose annotations are mistyped in this round.
	mistyped place
	// cannotUpdate is the member whose updates the leader refuses, or "".
	cannotUpdate string
	// faulty is nil in the rounds without that member. pinnedGateways has the members whose gateway it has claimed
	// in this round. They do not fail over, since it would be granted the address that they give up.
	faulty         *faulty
	pinnedGateways map[string]bool
	// frail has the replica of each member's proxy that may fail in this round.
	frail map[string]sandbox.Proxy
	// rotating has the members that may have two keys.
	rotating map[string]bool
	// starvedRounds counts those in which a member was excused because its proxies did not get to run.
	starvedRounds int

	consul             *api.Client
	stopWatchingLeader context.CancelFunc

	// mu guards what the watches use.
	mu      sync.Mutex
	window  *window
	mirrors map[string]*mirror
	// passing has the addresses that pass in Consul, by Service.
	passing map[string][]string
}

func TestChaos(t *testing.T) {
	offered, known := map[string][]v1alpha1.Path{"tunnel": nil, "proxy": {v1alpha1.PathProxy}}[*paths]
	if !known {
		t.Fatalf("-paths takes tunnel or proxy, not %q", *paths)
	}
	set, err := harness.Start(t.Context(), harness.Observed, sandbox.Options{
		Members:  memberIDs,
		Paths:    offered,
		Consul:   true,
		Registry: true,
		Settings: v1alpha1.Settings{LeaseDuration: &metav1.Duration{Duration: lease}},
	})
	if err != nil {
		t.Fatal(err)
	}
	ctx, violate := context.WithCancelCause(t.Context())
	r := &run{
		Set:       set,
		random:    rand.New(rand.NewPCG(*seed, 0)),
		violate:   violate,
		proxied:   offered != nil,
		rotating:  map[string]bool{},
		model:     newModel(),
		readyNode: map[string]int{},
		forgotten: map[string]bool{},
		backup:    backup{joined: map[string]bool{}},
		mirrors:   map[string]*mirror{},
	}
	slowest, err := r.play(ctx)
	if violation := context.Cause(ctx); violation != nil {
		err = violation
	}
	violate(nil)
	if err := errors.Join(err, set.Close(err != nil)); err != nil {
		t.Fatalf("after these steps:\n%s\n\n%s %v\n\nRepeat it with: make chaos PATHS=%s SEED=%d STEPS=%d",
			strings.Join(r.journal, "\n"), now(), err, *paths, *seed, *steps)
	}
	t.Logf("seed %d: %d steps and no violation; the slowest round was quiet %s after its faults",
		*seed, *steps, slowest.Round(100*time.Millisecond))
	if r.starvedRounds > 0 {
		t.Logf("in %d rounds the machine starved a proxy, so its member was excused", r.starvedRounds)
	}
}

// play takes all the steps. It returns the longest that a round took to converge after its faults.
func (r *run) play(ctx context.Context) (slowest time.Duration, err error) {
	if err := r.prepare(ctx); err != nil {
		return 0, err
	}
	for left := *steps; left > 0; left -= stepsPerRound {
		quiet := time.Second / 2
		if left <= stepsPerRound {
			quiet = 2 * lease
		}
		took, err := r.round(ctx, min(left, stepsPerRound), quiet)
		if err != nil {
			return 0, err
		}
		slowest = max(slowest, took)
	}
	return slowest, nil
}

// prepare gives each controller a standby, starts the watches, and waits for the first Services to be imported.
func (r *run) prepare(ctx context.Context) error {
	standbys := []*sandbox.Process{r.AddConsulSync(nil)}
	for _, c := range r.Clusters {
		standbys = append(standbys, r.AddReplica(c))
	}
	for _, standby := range standbys {
		if err := standby.Start(ctx); err != nil {
			return err
		}
	}

	r.mu.Lock()
	for _, id := range memberIDs {
		r.watchMember(ctx, r.Cluster(id))
	}
	r.mu.Unlock()
	r.watchLeader(ctx)
	if err := r.watchConsul(ctx); err != nil {
		return err
	}
	if err := r.installServices(ctx); err != nil {
		return err
	}
	return r.converge(ctx, 0)
}

// round takes some steps and ends their faults. It returns how long the set then took to converge.
func (r *run) round(ctx context.Context, steps int, quiet time.Duration) (time.Duration, error) {
	r.spared = map[string]bool{}
	for _, id := range memberIDs {
		r.spared[id] = r.random.IntN(2) == 0
	}
	r.pinnedGateways = map[string]bool{}
	if r.proxied {
		r.chooseProxies()
	}
	if err := r.mistype(ctx); err != nil {
		return 0, err
	}
	opening := r.refuseCreates
	if r.random.IntN(2) == 0 {
		opening = r.admitFaulty
	}
	if err := opening(ctx); err != nil {
		return 0, err
	}

	for range steps {
		if err := r.step(ctx); err != nil {
			return 0, err
		}
	}
	ended := time.Now()
	if err := r.recover(ctx); err != nil {
		return 0, err
	}
	if err := r.dismissFaulty(ctx); err != nil {
		return 0, err
	}
	if err := r.converge(ctx, quiet); err != nil {
		return 0, err
	}
	r.notef("-- converged")
	return time.Since(ended) - quiet, nil
}

// step takes one step. What it picks depends only on the seed, never on timing.
func (r *run) step(ctx context.Context) error {
	possible := slices.Concat(actions, faults)
	if r.proxied {
		possible = append(possible, proxyFaults...)
	}
	var weighted []step
	for _, s := range possible {
		weighted = append(weighted, slices.Repeat([]step{s}, s.weight)...)
	}
	for ctx.Err() == nil {
		if err := pick(r, weighted).do(r, ctx); !errors.Is(err, errImpossible) {
			pause(ctx, time.Duration(r.random.IntN(3)*r.random.IntN(100))*time.Millisecond)
			return err
		}
	}
	return ctx.Err()
}

// intend notes a step, and lets the oracles allow for it before it is taken.
func (r *run) intend(change func(), format string, args ...any) {
	r.notef(format, args...)
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	if r.window != nil {
		r.window.include(r.model)
	}
}

func (r *run) notef(format string, args ...any) {
	r.journal = append(r.journal, now()+" "+fmt.Sprintf(format, args...))
}

func now() string { return time.Now().UTC().Format("15:04:05.000") }

func pick[T any](r *run, from []T) T { return from[r.random.IntN(len(from))] }
