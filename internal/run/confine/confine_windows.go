package confine

var levels []Level

func (Spec) enter(string, []string) error { return errUnsupported }
