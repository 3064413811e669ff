package simulate

import (
	"math/rand/v2"
	"time"
)

// retryAfter is how soon a task that has failed runs again.
const retryAfter = 2 * time.Second

// task is one request of a controller, or one watch that has events to deliver.
type task struct {
	// run returns how soon it must run again, or zero.
	run    func() (time.Duration, error)
	queued bool
	due    time.Time
}

// Enqueue implements withdrawal.Waiter.
func (t *task) Enqueue() { t.enqueueAfter(0) }

func (t *task) enqueueAfter(d time.Duration) {
	if at := time.Now().Add(d); !t.queued || at.Before(t.due) {
		t.queued, t.due = true, at
	}
}

// process is the tasks that die, or freeze, together.
type process struct {
	tasks       []*task
	frozenUntil time.Time
}

// add returns a new task, which is queued.
func (p *process) add(run func() (time.Duration, error)) *task {
	t := &task{run: run}
	t.Enqueue()
	p.tasks = append(p.tasks, t)
	return t
}

func enqueueAll(tasks map[string]*task) {
	for _, t := range tasks {
		t.Enqueue()
	}
}

// scheduler runs one task at a time. Its generator alone decides their order.
type scheduler struct {
	*rand.Rand
	processes []*process
	due       []*task
}

func (s *scheduler) newProcess() *process {
	s.processes = append(s.processes, &process{})
	return s.processes[len(s.processes)-1]
}

// step runs one of the tasks that are due. If none is, it lets time pass until one is, or until a limit.
func (s *scheduler) step(limit time.Time) {
	now, next := time.Now(), limit
	s.due = s.due[:0]
	for _, p := range s.processes {
		for _, t := range p.tasks {
			switch at := later(t.due, p.frozenUntil); {
			case !t.queued:
			case !at.After(now):
				s.due = append(s.due, t)
			case at.Before(next):
				next = at
			}
		}
	}
	if len(s.due) == 0 {
		time.Sleep(next.Sub(now))
		return
	}

	t := pick(s.Rand, s.due)
	t.queued = false
	if again, err := t.run(); err != nil {
		t.enqueueAfter(retryAfter)
	} else if again > 0 {
		t.enqueueAfter(again)
	}
}

func (s *scheduler) runFor(d time.Duration) {
	for limit := time.Now().Add(d); time.Now().Before(limit); {
		s.step(limit)
	}
}

// upTo returns a time from a millisecond to d.
func (s *scheduler) upTo(d time.Duration) time.Duration {
	return time.Millisecond + time.Duration(s.Int64N(int64(d)))
}

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// lasts reports whether a fault that ends at some time is still there.
func lasts(until time.Time) bool { return time.Now().Before(until) }
