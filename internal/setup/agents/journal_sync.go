package agents

import (
	"cmp"
	"slices"
)

// within reports whether s changed the entry that wrap wrapped, or a setting inside it.
func (s *step) within(wrap *step) bool {
	return s.File == wrap.File && len(s.Path) >= len(wrap.Path) && slices.Equal(s.Path[:len(wrap.Path)], wrap.Path)
}

func (s *step) server() string { return cmp.Or(s.Server, policyName(s.Path[len(s.Path)-1])) }

// syncJournalFor calls syncJournal for each file with a server that was wrapped for one of agents, or for any agent if none is named.
func (p *Plan) syncJournalFor(agents []string) {
	for _, s := range slices.Clone(p.journal.Steps) { // syncJournal edits the list
		if s.Wrapped && len(s.others(agents)) < len(s.Agents) {
			p.syncJournal(p.open(s.File))
		}
	}
}

// syncJournal updates the journal for a file in which wrapped servers may have been renamed, moved or duplicated. It
// identifies an entry by its --server option, which those edits do not change.
func (p *Plan) syncJournal(f *file) {
	if f.synced {
		return
	}
	f.synced = true
	steps := p.journal.Steps
	wraps := slices.DeleteFunc(slices.Clone(steps), func(s *step) bool { return !s.Wrapped || s.File != f.path })
	inPlace := func(s *step) bool {
		w, _ := p.parseWrap(p.entryAt(f, s.Path))
		return w.server == s.server()
	}
	var stale, added []*step
	for _, e := range entriesIn(f.path, nil, p.get(f)) {
		w, _ := p.parseWrap(e)
		named := slices.DeleteFunc(slices.Clone(wraps), func(s *step) bool { return s.server() != w.server || w.home != p.Home })
		isHere := func(s *step) bool { return slices.Equal(s.Path, e.path) }
		if len(named) == 0 || slices.ContainsFunc(named, isHere) {
			continue
		}
		origin := named[0]
		if at := slices.IndexFunc(named, func(s *step) bool { return !inPlace(s) && !slices.Contains(stale, s) }); at >= 0 {
			origin = named[at]
			stale = append(stale, origin)
		}
		if at := slices.IndexFunc(wraps, isHere); at >= 0 {
			stale = append(stale, wraps[at])
		}
		for _, s := range steps {
			if !s.within(origin) {
				continue
			}
			moved := *s
			moved.Agents = slices.Clone(s.Agents)
			moved.Path = e.at(s.Path[len(origin.Path):]...)
			moved.Existed += len(e.path) - len(origin.Path)
			if s.Move != nil {
				moved.Move = new(*s.Move)
			}
			if moved.Wrapped {
				moved.Server = w.server
			}
			added = append(added, &moved)
		}
	}
	p.journal.Steps = append(slices.DeleteFunc(steps, func(s *step) bool { return slices.ContainsFunc(stale, s.within) }), added...)
}
