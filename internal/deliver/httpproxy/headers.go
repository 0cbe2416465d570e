package httpproxy

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"keygrant/internal/redact/keyshape"
)

const (
	subprotocols = "Sec-Websocket-Protocol"
	// minCredential is longer than the words that clients send where they have no credential, such as "x" or "dummy".
	minCredential = 8
	// minKey is shorter than any provider's key, and longer than a user name that stands in, such as git's.
	minKey = 16
	// gitHubFiller follows a token that is sent as the user name.
	gitHubFiller = "x-oauth-basic"
)

// basic returns the decoded credentials of a Basic header.
func basic(value string) (string, bool) {
	scheme, encoded, _ := strings.Cut(value, " ")
	decoded, err := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded))
	return string(decoded), err == nil && strings.EqualFold(scheme, "Basic")
}

func encodeBasic(credentials string) string {
	return base64.StdEncoding.EncodeToString([]byte(credentials))
}

func (s *bound) inValue(value string) bool {
	credentials, ok := basic(value)
	return strings.Contains(value, s.placeholder) || ok && strings.Contains(credentials, s.placeholder)
}

// headersHolding returns the names of the headers that hold the placeholder, sorted.
func (s *bound) headersHolding(header http.Header) (names []string) {
	for name, values := range header {
		if slices.ContainsFunc(values, s.inValue) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// goesIn reports whether the value may go into a header. A well-known key goes only where its
// provider takes a credential, as a host keeps the other headers in logs that it shows to its users.
func (s *bound) goesIn(name string) bool {
	if s.kind.Headers == nil {
		return true
	}
	name = strings.ReplaceAll(name, "_", "-") // as CGI reads it
	if strings.EqualFold(name, subprotocols) {
		return s.kind.Subprotocol != ""
	}
	return slices.ContainsFunc(s.kind.Headers, func(header string) bool { return strings.EqualFold(header, name) })
}

func (s *bound) swapHeaders(header http.Header) {
	for name, values := range header {
		if !s.goesIn(name) {
			continue
		}
		for i, value := range values {
			if credentials, ok := basic(value); ok && strings.Contains(credentials, s.placeholder) {
				values[i] = "Basic " + encodeBasic(strings.ReplaceAll(credentials, s.placeholder, s.Value))
			} else {
				values[i] = strings.ReplaceAll(value, s.placeholder, s.Value)
			}
		}
	}
}

// checkAlone refuses a well-known key that is inside or beside a credential that is not one of own.
// The host could take the request for someone else's, and show it to them.
func (s *bound) checkAlone(header http.Header, own bindings) error {
	if s.kind.Headers == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(header)) {
		if !s.goesIn(name) {
			continue
		}
		for _, value := range s.credentialsIn(name, header[name]) {
			key := s.keyIn(value)
			switch {
			case key == s.placeholder:
			case s.inValue(value):
				return s.notAlone(fmt.Sprintf("was only a part of the credential in the header %.40s", name))
			case slices.ContainsFunc(own, func(other *bound) bool { return key == other.placeholder }):
			case len(key) >= minCredential:
				return s.notAlone(fmt.Sprintf("was beside another credential, in the header %.40s", name))
			}
		}
	}
	return nil
}

func (s *bound) notAlone(how string) error {
	return refuse("%s %s, so the host could show it to someone else. Send it as the only credential. For the raw value, %s",
		s.Name, how, s.rawAdvice())
}

// credentialsIn returns the credentials among a header's values. Of subprotocols, only one kind is a credential.
func (s *bound) credentialsIn(name string, values []string) (credentials []string) {
	if !strings.EqualFold(name, subprotocols) {
		return values
	}
	for item := range strings.SplitSeq(strings.Join(values, ","), ",") {
		if key, ok := strings.CutPrefix(strings.TrimSpace(item), s.kind.Subprotocol); ok {
			credentials = append(credentials, key)
		} else if s.inValue(item) {
			credentials = append(credentials, "the subprotocol "+item) // which is no key
		}
	}
	return credentials
}

// keyIn returns the key that a provider would read from a credential, or all of one that could be read in two ways.
func (s *bound) keyIn(credential string) string {
	if pair, ok := basic(credential); ok && strings.Contains(pair, ":") {
		user, password, _ := strings.Cut(pair, ":")
		switch {
		case user == "" || user == password:
			return password
		case len(user) < minCredential && len(password) < minCredential:
			return credential // a login, however short
		case len(password) < minCredential || password == gitHubFiller:
			return user
		case s.kind.KeyIsUser && len(user) >= minKey, s.inValue(user), keyshape.Find(user) != nil:
			return credential
		}
		return password
	} else if ok && pair == s.placeholder {
		return pair
	}
	scheme, key, _ := strings.Cut(credential, " ")
	if slices.Contains([]string{"bearer", "token", "basic"}, strings.ToLower(scheme)) {
		return strings.TrimSpace(key)
	}
	return credential
}

// keptOutOf explains a header that a well-known key does not go into.
func (s *bound) keptOutOf(name string) string {
	return fmt.Sprintf("%s is not put into the header %.40s: it is %s, which goes only into %s",
		s.Name, name, s.kind.Name, strings.Join(s.kind.Headers, " or "))
}

// PermitsHeaders returns the reason that headers which hold the value itself may not be sent, if there is one.
// own has all the secrets that they hold.
func (s Secret) PermitsHeaders(header http.Header, own []Secret) error {
	asSent := func(s Secret) *bound { return &bound{Secret: s, placeholder: s.Value, kind: keyshape.KindOf(s.Value)} }
	b := asSent(s)
	holding := b.headersHolding(header)
	for _, name := range holding {
		if !b.goesIn(name) {
			return fmt.Errorf("%s. `keygrant set %s --keep --unbind` would let it", b.keptOutOf(name), s.Name)
		}
	}
	var others bindings
	for _, other := range own {
		others = append(others, asSent(other))
	}
	if holding != nil && b.checkAlone(header, others) != nil {
		return fmt.Errorf("%s is %s, so it must be the only credential in the headers. "+
			"`keygrant set %[1]s --keep --unbind` would lift that",
			s.Name, b.kind.Name)
	}
	return nil
}
