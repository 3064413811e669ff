package wire

import (
	"errors"
	"sync"

	"github.com/libp2p/go-yamux/v5"
)

const (
	// FirstWindow is what any stream may have under way. yamux fixes it.
	FirstWindow = 256 << 10
	// maxWindow is what it may grow to, if it is fast and the link is long.
	maxWindow = 8 << 20
)

var errNoRoom = errors.New("no room for a larger window")

// Windows is the memory that the windows of all streams may grow by.
type Windows struct {
	mu   sync.Mutex
	free int
}

// NewWindows returns a budget of some bytes.
func NewWindows(bytes int) *Windows { return &Windows{free: bytes} }

// Free returns what is left of it. A window never shrinks, so a stream holds its part until it ends.
func (w *Windows) Free() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.free
}

func (w *Windows) forStream() (yamux.MemoryManager, error) {
	if w == nil {
		w = &Windows{}
	}
	return &window{budget: w}, nil
}

// window is the share of one stream. The budget's lock guards it.
type window struct {
	budget *Windows
	size   int
	done   bool
}

// grownBy returns how much of a window counts against the budget.
func grownBy(size int) int { return max(size-FirstWindow, 0) }

func (w *window) ReserveMemory(bytes int, _ uint8) error {
	w.budget.mu.Lock()
	defer w.budget.mu.Unlock()
	// Leaving as much as is taken keeps the first few streams from having it all.
	if more := grownBy(w.size+bytes) - grownBy(w.size); w.done || 2*more > w.budget.free {
		return errNoRoom
	}
	w.resize(w.size + bytes)
	return nil
}

func (w *window) ReleaseMemory(bytes int) {
	w.budget.mu.Lock()
	defer w.budget.mu.Unlock()
	w.resize(w.size - bytes)
}

func (w *window) Done() {
	w.budget.mu.Lock()
	defer w.budget.mu.Unlock()
	w.resize(0)
	w.done = true
}

func (w *window) resize(size int) {
	w.budget.free += grownBy(w.size) - grownBy(size)
	w.size = size
}
