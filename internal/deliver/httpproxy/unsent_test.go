package httpproxy

import (
	"strings"
	"testing"
)

func TestAnUnsentKeyIsExplainedOnlyIfTheCommandHadAUseForIt(t *testing.T) {
	for _, c := range []struct {
		how                 progress
		named, failed, sent bool
		want                string
	}{
		{failed: true},
		{named: true},
		{how: connected},
		{how: requested, failed: true},
		{how: unauthorized, named: true, failed: true, sent: true},
		{how: unauthorized, want: "asked for a credential"},
		{how: connected, failed: true, want: "made no request"},
		{named: true, failed: true, want: "only a placeholder"},
	} {
		s := &boundSecret{Secret: Secret{Name: "K", Hosts: []string{"a.example"}, Named: c.named}}
		p := &reporter{secrets: boundSecrets{s}, sent: map[*boundSecret]bool{}, progress: map[string]progress{"a.example:443": c.how, "b.example:443": unauthorized}}
		if c.sent {
			p.sent[p.secrets[0]] = true
		}
		if got := p.explainUnsent(s, c.failed); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestAdviceAsksForAllowRawOnlyWhereItIsMissing(t *testing.T) {
	p := &reporter{secrets: boundSecrets{{Secret: Secret{Name: "A", AllowRaw: true}}, {Secret: Secret{Name: "B"}}}}
	for name, want := range map[string]bool{"A": false, "B": true, anySecret: true} {
		if got := p.secrets.rawAdvice(name); strings.Contains(got, "--allow-raw") != want || !strings.Contains(got, "--raw "+name) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestARejectionInTheOutputIsTracedToAnUnsentKey(t *testing.T) {
	for output, want := range map[string]bool{
		"curl: (22) The requested URL returned error: 401": true, "AuthenticationError: 401 no": true, "HTTP/1.1 401": true, `{"status": 401}`: true,
		"Incorrect API key provided": true, "invalid x-api-key": true, "gh: Bad credentials": true, "<h1>401 Unauthorized": true,
		"401 tests passed": false, "main.go:401: invalid input": false, "status 4012": false,
	} {
		p := &reporter{secrets: boundSecrets{{Secret: Secret{Name: "K", Hosts: []string{"a.example"}}}}, sent: map[*boundSecret]bool{}}
		p.watch([]byte(output))
		if got := p.explainRejection(); strings.Contains(got, "never sent K (for a.example)") != want {
			t.Errorf("%s: got %q", output, got)
		}
		p.sent[p.secrets[0]] = true
		if got := p.explainRejection(); got != "" {
			t.Errorf("%s, once it was sent: got %q", output, got)
		}
	}
}
