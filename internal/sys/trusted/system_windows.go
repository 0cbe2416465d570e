package trusted

// isSystem is true for every path, because nothing is confined on Windows.
func isSystem(string) bool { return true }
