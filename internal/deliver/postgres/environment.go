package postgres

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// parameterVariables maps libpq's variables to the login parameters that they set when the URL does not.
var parameterVariables = map[string]string{
	"PGSSLMODE": "sslmode", "PGREQUIRESSL": "requiressl", "PGSSLROOTCERT": "sslrootcert", "PGSSLNEGOTIATION": "sslnegotiation",
	"PGSSLMINPROTOCOLVERSION": "ssl_min_protocol_version", "PGCHANNELBINDING": "channel_binding",
	"PGREQUIREAUTH": "require_auth", "PGGSSENCMODE": "gssencmode",
}

// Variables returns the names of the variables that can change how or where a URL logs in. The client applies the
// others itself, such as PGDATABASE and PGOPTIONS.
func Variables() []string {
	names := []string{"PGPORT", "PGHOSTADDR", "PGSERVICE", "PGSSLCERT", "PGSSLCRL", "PGSSLCRLDIR"}
	return append(names, slices.Sorted(maps.Keys(parameterVariables))...)
}

// IsChangedBy reports whether a variable sends a URL elsewhere, or makes its login stricter.
func IsChangedBy(url, name, value string) bool {
	t, err := parse(url)
	if err != nil {
		return false
	}
	before := fmt.Sprint(t.security)
	return t.applyVariable(name, value) != nil || fmt.Sprint(t.security) != before
}

// applyVariable applies a variable that makes the login stricter. An agent can set any variable, so one that would
// loosen the login is ignored, and one that would redirect it is an error.
func (t *target) applyVariable(name, value string) error {
	parameter := parameterVariables[name]
	switch {
	case value == "":
		return nil
	case name == "PGPORT" && t.portless && value != defaultPort:
		return errors.New("its URL has no port, so PGPORT would lead to another server than the bound one: " +
			"store it with its port, or unset PGPORT")
	case name == "PGHOSTADDR", name == "PGSERVICE":
		return fmt.Errorf("%s may lead to another server than the bound one: unset it", name)
	case t.mode != disable && slices.Contains([]string{"PGSSLCERT", "PGSSLCRL", "PGSSLCRLDIR"}, name):
		return fmt.Errorf("keygrant does not support %s: unset it", name)
	case parameter == "" || t.settings[parameter] != "":
		return nil
	case (parameter == "sslmode" || parameter == "requiressl") && t.settings["sslmode"]+t.settings["ssl"]+t.settings["requiressl"] != "":
		return nil
	}
	asked, err := securityOf(map[string]string{parameter: value})
	if err != nil {
		return fmt.Errorf("keygrant does not support this value of %s: unset it", name)
	}
	t.tighten(asked)
	return nil
}

func (s *security) tighten(asked security) {
	if asked.mode >= verifyCA {
		s.mode = verifyFull // verify-ca would stop a remote server's name from being checked
	} else if asked.mode == require {
		s.mode = max(s.mode, require)
	}
	if asked.rootFile != "" && !slices.Contains(s.requiredRootFiles, asked.rootFile) {
		s.requiredRootFiles = append(s.requiredRootFiles, asked.rootFile)
	}
	s.minVersion = max(s.minVersion, asked.minVersion)
	s.directTLS = s.directTLS || asked.directTLS
	s.requireBinding = s.requireBinding || asked.requireBinding
	s.methods = slices.DeleteFunc(s.methods, func(method string) bool { return !slices.Contains(asked.methods, method) })
}
