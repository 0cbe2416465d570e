package otlp

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"keygrant/internal/audit"
)

func TestThePositionMovesOnlyWithWhatACollectorHasTaken(t *testing.T) {
	home, status, reply, heard := t.TempDir(), 0, "", ""
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		heard = r.URL.Path + " " + r.Header.Get("Authorization") + " " + string(body)
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		fmt.Fprint(w, reply)
	}))
	defer server.Close()
	to, err := NewCollector(server.URL, "Authorization=Bearer%20made+up, a=b")
	if err != nil || audit.Open(home).Note(audit.Record{Event: audit.Set}, audit.Record{Event: audit.Set}) != nil {
		t.Fatal(err)
	}
	run := func(ctx context.Context, fromStart bool) string {
		told := ""
		sent, err := (&Export{Home: home, To: to, FromStart: fromStart, Warn: func(err error) { told = err.Error() }}).Run(ctx)
		return fmt.Sprint(sent, " ", err, " ", told)
	}
	for _, step := range []struct {
		status      int
		reply, want string
	}{
		{503, "", "0 the collector answered 503"}, {401, "", "0 the collector answered 401: give its token"}, {307, "", "0 the collector answered 307"},
		{200, "<html>", "0 the answer is not from a collector"}, {200, `{"partialSuccess": {"rejectedLogRecords": "1"}}`, "2 <nil> the collector rejected 1"}, {200, "{}", "0 <nil>"},
	} {
		status, reply = step.status, step.reply
		if got := run(t.Context(), false); !strings.HasPrefix(got, step.want) || !strings.HasPrefix(heard, "/v1/logs Bearer made+up {") {
			t.Errorf("%+v: got %q after %s", step, got, heard)
		}
	}

	for _, name := range []string{"audit.jsonl", "audit.head"} {
		_ = os.Remove(filepath.Join(home, name))
	}
	_ = audit.Open(home).Note(audit.Record{Event: audit.Revoke})
	if got := run(t.Context(), false); !strings.Contains(got, "--from-start") || !strings.Contains(heard, "has been rewritten") {
		t.Errorf("got %q, and the collector %s", got, heard)
	}
	if got := run(t.Context(), true); got != "1 <nil> " {
		t.Errorf("got %q", got)
	}
}

func TestACollectorElsewhereNeedsHTTPS(t *testing.T) {
	for _, c := range [][2]string{{"http://otel.example", ""}, {"https://me:word@otel.example", ""}, {"4318", ""}, {"https://otel.example", "made-up"}, {"https://otel.example", "a=%0Ab"}} {
		if _, err := NewCollector(c[0], c[1]); err == nil || strings.Contains(err.Error(), "made-up") {
			t.Errorf("%q: got %v", c, err)
		}
	}
}
