package redact

// Covers returns, for the name of each stored value, whether every value of that name has a fingerprint.
// One that is too easy to guess has none, and a name is absent until its value has been seen.
func (f *Fingerprints) Covers() map[string]bool {
	t := f.table()
	hasPrint := make([]bool, len(t.values))
	for _, p := range t.prints {
		hasPrint[p.value] = true
	}
	covers := map[string]bool{}
	for i, v := range t.values {
		if others, seen := covers[v.Name]; !v.IsLeft {
			covers[v.Name] = hasPrint[i] && (others || !seen)
		}
	}
	return covers
}
