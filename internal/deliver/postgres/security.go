package postgres

import (
	"crypto/tls"
	"errors"
	"slices"
	"strings"
)

// An sslMode is one of libpq's, from the weakest to the strongest.
type sslMode int

const (
	disable sslMode = iota
	prefer
	require
	verifyCA
	verifyFull
)

// The ways to log in, as require_auth names them.
const (
	methodNone     = "none"
	methodPassword = "password"
	methodMD5      = "md5"
	methodSCRAM    = "scram-sha-256"
)

// security is what a URL requires of TLS and the login.
type security struct {
	mode sslMode
	// rootFile is the path of the only roots to trust, besides the secret's own.
	rootFile string
	// requiredRootFiles must each verify the server too. They only add checks, and make nothing trusted.
	requiredRootFiles []string
	directTLS         bool
	minVersion        uint16
	// requireBinding and disableBinding control SCRAM's channel binding. By default it is used when it is offered.
	requireBinding, disableBinding bool
	methods                        []string
}

func securityOf(settings map[string]string) (s security, err error) {
	if s.mode, err = modeOf(settings); err != nil {
		return s, err
	}
	if s.methods, err = methodsOf(settings["require_auth"]); err != nil {
		return s, err
	}
	if s.rootFile = settings["sslrootcert"]; s.rootFile == "system" {
		s.rootFile, s.mode = "", verifyFull
	} else if s.rootFile != "" && s.mode == require {
		s.mode = verifyCA
	}
	s.minVersion = tls.VersionTLS12
	if strings.EqualFold(settings["ssl_min_protocol_version"], "TLSv1.3") {
		s.minVersion = tls.VersionTLS13
	}
	binding := settings["channel_binding"]
	s.requireBinding, s.disableBinding, s.directTLS = binding == "require", binding == "disable", settings["sslnegotiation"] == "direct"
	switch {
	case !slices.Contains([]string{"", "disable", "prefer", "require"}, binding):
		return s, errors.New("its channel_binding is not disable, prefer or require")
	case !slices.Contains([]string{"", "disable", "prefer"}, settings["gssencmode"]):
		return s, errors.New("it asks for GSSAPI, which keygrant does not support")
	case s.mode == disable && (s.requireBinding || s.directTLS):
		return s, errors.New("it turns TLS off, which its channel_binding or sslnegotiation needs")
	case s.requireBinding || s.directTLS:
		s.mode = max(s.mode, require)
	}
	return s, nil
}

// modeOf returns the strongest mode that the settings ask for, in the spelling of libpq, node-postgres, asyncpg or Prisma.
func modeOf(settings map[string]string) (sslMode, error) {
	modes := map[string]sslMode{
		"disable": disable, "false": disable, "0": disable, "allow": prefer, "prefer": prefer,
		"require": require, "no-verify": require, "1": require, "verify-ca": verifyCA, "verify-full": verifyFull, "true": verifyFull,
	}
	var asked []sslMode
	for _, key := range []string{"sslmode", "ssl", "requiressl"} {
		if mode, known := modes[strings.ToLower(settings[key])]; known {
			asked = append(asked, mode)
		} else if settings[key] != "" {
			return 0, errors.New("its " + key + " is not one that keygrant knows, such as require or verify-full")
		}
	}
	if settings["sslaccept"] == "strict" {
		return verifyFull, nil
	}
	if asked == nil {
		return prefer, nil
	}
	return slices.Max(asked), nil
}

// methodsOf returns the supported login methods that a require_auth list allows.
func methodsOf(list string) ([]string, error) {
	methods := []string{methodNone, methodPassword, methodMD5, methodSCRAM}
	if list == "" {
		return methods, nil
	}
	named, negated := strings.Split(list, ","), list[0] == '!'
	for i, word := range named {
		name, not := strings.CutPrefix(word, "!")
		if not != negated || !slices.Contains(append(methods, "gss", "sspi", "oauth"), name) {
			return nil, errors.New("its require_auth is not a list of methods, either all with ! or all without")
		}
		named[i] = name
	}
	methods = slices.DeleteFunc(methods, func(method string) bool { return slices.Contains(named, method) == negated })
	if len(methods) == 0 {
		return nil, errors.New("its require_auth allows no login by password")
	}
	return methods, nil
}
