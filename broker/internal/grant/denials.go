package grant

import (
	"maps"
	"sync"
	"time"
)

// A request that is denied twice within denialWindow is refused without a prompt for refusalPeriod.
const (
	denialWindow  = 10 * time.Minute
	refusalPeriod = time.Minute
)

// denialLifetime is how long a denied command needs a prompt even if a pass would cover it.
const denialLifetime = time.Hour

// Denials remembers the requests that a person denied. It is keyed by subject and not by pin, because an agent can change
// the pin by editing a file.
type Denials struct {
	mu     sync.Mutex
	denied map[Subject]denial
}

type denial struct {
	times int
	last  time.Time
}

// Add notes a denial.
func (d *Denials) Add(s Subject) {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.denied, func(_ Subject, old denial) bool { return time.Since(old.last) > denialLifetime })
	if time.Since(d.denied[s].last) > denialWindow {
		delete(d.denied, s)
	}
	d.denied[s] = denial{times: d.denied[s].times + 1, last: time.Now()}
}

// hasText reports whether a person recently denied a command with this text, in any directory.
func (d *Denials) hasText(text string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	for subject, denial := range d.denied {
		if subject.Text == text && time.Since(denial.last) <= denialLifetime {
			return true
		}
	}
	return false
}

// TooMany reports whether a request must be refused without asking.
func (d *Denials) TooMany(s Subject) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return s != Subject{} && d.denied[s].times >= 2 && time.Since(d.denied[s].last) < refusalPeriod
}
