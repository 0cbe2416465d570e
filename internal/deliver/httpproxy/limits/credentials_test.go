package limits

import (
	"errors"
	"net/http/httptest"
	"strings"
	"testing"

	"keygrant/internal/redact/keyshape"
)

func TestTheAdvisedRuleAllowsEachCredentialRouteAndCountsAsLoosening(t *testing.T) {
	routes := keyshape.CredentialRoutes()
	for _, route := range routes {
		method, path, _ := strings.Cut(route, " ")
		r := httptest.NewRequestWithContext(t.Context(), method, "/api"+strings.ReplaceAll(path, "*", "it's%2F*"), nil)
		refused, ok := errors.AsType[*CredentialError](Limits{}.WithCredentialRoutes(routes).Check(r))
		if !ok || strings.Contains(refused.Rule, "'") {
			t.Fatalf("%s: got %+v", route, refused)
		}
		allowed, err := New([]string{"* /*", refused.Rule}, false)
		if err = errors.Join(err, allowed.WithCredentialRoutes(routes).Check(r)); err != nil {
			t.Fatalf("%s with %s: %v", route, refused.Rule, err)
		}
		rule := allowed.rules[1]
		if wide := (Limits{rules: allowed.rules[:1]}); wide.Covers(rule) || (Limits{}).Covers(rule) || !allowed.Covers(rule) {
			t.Errorf("%s: only a rule that names it may cover it", rule)
		}
	}
}
