package trusted

// isSystem is true of every path, as Windows has no confined code to tell apart from the person.
func isSystem(string) bool { return true }
