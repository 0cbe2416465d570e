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
	// minKey is shorter than any provider's key, and longer than a dummy user name such as git's.
	minKey = 16
	// gitHubFiller is the password that goes with a GitHub token sent as the user name.
	gitHubFiller = "x-oauth-basic"
)

// decodeBasic returns the decoded credentials of a Basic header.
func decodeBasic(value string) (string, bool) {
	scheme, encoded, _ := strings.Cut(value, " ")
	decoded, err := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded))
	return string(decoded), err == nil && strings.EqualFold(scheme, "Basic")
}

func encodeBasic(credentials string) string {
	return base64.StdEncoding.EncodeToString([]byte(credentials))
}

func (s *boundSecret) inValue(value string) bool {
	credentials, ok := decodeBasic(value)
	return strings.Contains(value, s.placeholder) || ok && strings.Contains(credentials, s.placeholder)
}

// headersWithPlaceholder returns the names of the headers that hold the placeholder, sorted.
func (s *boundSecret) headersWithPlaceholder(header http.Header) (names []string) {
	for name, values := range header {
		if slices.ContainsFunc(values, s.inValue) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// allowsHeader reports whether the value may be injected into a header. A well-known key goes only into its provider's
// credential headers, because hosts show other headers to their users in logs.
func (s *boundSecret) allowsHeader(name string) bool {
	if s.kind.Headers == nil {
		return true
	}
	name = strings.ReplaceAll(name, "_", "-") // as CGI reads it
	if strings.EqualFold(name, subprotocols) {
		return s.kind.Subprotocol != ""
	}
	return slices.ContainsFunc(s.kind.Headers, func(header string) bool { return strings.EqualFold(header, name) })
}

func (s *boundSecret) injectHeaders(header http.Header) {
	for name, values := range header {
		if !s.allowsHeader(name) {
			continue
		}
		for i, value := range values {
			if credentials, ok := decodeBasic(value); ok && strings.Contains(credentials, s.placeholder) {
				values[i] = "Basic " + encodeBasic(strings.ReplaceAll(credentials, s.placeholder, s.Value))
			} else {
				values[i] = strings.ReplaceAll(value, s.placeholder, s.Value)
			}
		}
	}
}

// checkOnlyCredential refuses a well-known key that is part of another credential, or is sent with one that is not in
// own. The host could treat the request as that other user's, and show it to them.
func (s *boundSecret) checkOnlyCredential(header http.Header, own boundSecrets) error {
	if s.kind.Headers == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(header)) {
		if !s.allowsHeader(name) {
			continue
		}
		for _, value := range s.credentialsIn(name, header[name]) {
			key := s.keyIn(value)
			switch {
			case key == s.placeholder:
			case s.inValue(value):
				return s.extraCredentialError(fmt.Sprintf("was only a part of the credential in the header %.40s", name))
			case slices.ContainsFunc(own, func(other *boundSecret) bool { return key == other.placeholder }):
			case len(key) >= minCredential:
				return s.extraCredentialError(fmt.Sprintf("was beside another credential, in the header %.40s", name))
			}
		}
	}
	return nil
}

func (s *boundSecret) extraCredentialError(how string) error {
	return refuse("%s %s, so the host could show it to someone else. Send it as the only credential. For the raw value, %s",
		s.Name, how, s.rawAdvice())
}

// credentialsIn returns the credentials in a header's values. A WebSocket subprotocol counts only with the provider's prefix.
func (s *boundSecret) credentialsIn(name string, values []string) (credentials []string) {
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

// keyIn returns the key that a provider would read from a credential. If that is ambiguous, it returns the whole credential.
func (s *boundSecret) keyIn(credential string) string {
	if pair, ok := decodeBasic(credential); ok && strings.Contains(pair, ":") {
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

// headerNotAllowed explains why a well-known key is not injected into a header.
func (s *boundSecret) headerNotAllowed(name string) string {
	return fmt.Sprintf("%s is not put into the header %.40s: it is %s, which goes only into %s",
		s.Name, name, s.kind.Name, strings.Join(s.kind.Headers, " or "))
}

// CheckHeaders returns an error if s may not be sent in these headers, which contain real values. own has all their secrets.
func (s Secret) CheckHeaders(header http.Header, own []Secret) error {
	asSent := func(s Secret) *boundSecret {
		return &boundSecret{Secret: s, placeholder: s.Value, kind: keyshape.KindOf(s.Value)}
	}
	b := asSent(s)
	holding := b.headersWithPlaceholder(header)
	for _, name := range holding {
		if !b.allowsHeader(name) {
			return fmt.Errorf("%s. `keygrant set %s --keep --unbind` allows it", b.headerNotAllowed(name), s.Name)
		}
	}
	var others boundSecrets
	for _, other := range own {
		others = append(others, asSent(other))
	}
	if holding != nil && b.checkOnlyCredential(header, others) != nil {
		return fmt.Errorf("%s is %s, so it must be the only credential in the headers. "+
			"`keygrant set %[1]s --keep --unbind` removes that rule",
			s.Name, b.kind.Name)
	}
	return nil
}
