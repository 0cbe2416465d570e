package grant

import (
	"maps"
	"sync"
	"time"
)

// A request denied twice within denialMemory is refused for coolOff.
const (
	denialMemory = 10 * time.Minute
	coolOff      = time.Minute
)

// denialLife is how long a denied command asks although a pass would cover it.
const denialLife = time.Hour

// Denials remembers what a person has denied.
// It goes by a request's subject and not its pin, which an agent could change by touching a file.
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
	maps.DeleteFunc(d.denied, func(_ Subject, old denial) bool { return time.Since(old.last) > denialLife })
	if time.Since(d.denied[s].last) > denialMemory {
		delete(d.denied, s)
	}
	d.denied[s] = denial{times: d.denied[s].times + 1, last: time.Now()}
}

// hasText reports whether a person has lately denied a command with this text, anywhere.
func (d *Denials) hasText(text string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	for subject, denial := range d.denied {
		if subject.Text == text && time.Since(denial.last) <= denialLife {
			return true
		}
	}
	return false
}

// TooMany reports whether a request must be refused without asking.
func (d *Denials) TooMany(s Subject) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return s != Subject{} && d.denied[s].times >= 2 && time.Since(d.denied[s].last) < coolOff
}
