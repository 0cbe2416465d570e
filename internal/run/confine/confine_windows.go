package confine

var levels []Level

func (Spec) enter(string, []string) error { return errUnsupported }

func execProgram(string, []string, []string) error { return errUnsupported }
