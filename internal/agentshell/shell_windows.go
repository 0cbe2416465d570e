package agentshell

// Main does nothing, as agents get no such shell on Windows.
func Main() {}
