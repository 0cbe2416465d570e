package confine

var levels []Level

func (Spec) enter(string, []string) error { return errNoWay }

func become(string, []string, []string) error { return errNoWay }
