package otlp

import (
	"cmp"
	"encoding/json"
	"os"
	"os/user"
	"strconv"
	"time"

	"keygrant/internal/audit"
	"keygrant/internal/plainjson"
)

// These are the parts of OTLP's JSON that keygrant writes. Its 64-bit numbers are strings.
type (
	value struct {
		Text   *string `json:"stringValue,omitempty"`
		Number string  `json:"intValue,omitempty"`
		List   *list   `json:"arrayValue,omitempty"`
	}
	list struct {
		Values []value `json:"values"`
	}
	attribute struct {
		Key   string `json:"key"`
		Value value  `json:"value"`
	}
	attributes []attribute
	logRecord  struct {
		Time         string     `json:"timeUnixNano"`
		Observed     string     `json:"observedTimeUnixNano"`
		Severity     int        `json:"severityNumber"`
		SeverityText string     `json:"severityText"`
		EventName    string     `json:"eventName"`
		Body         value      `json:"body"`
		Attributes   attributes `json:"attributes"`
	}
)

func (a *attributes) text(key, text string) {
	if text != "" {
		*a = append(*a, attribute{key, value{Text: &text}})
	}
}

func (a *attributes) number(key string, n int64) {
	*a = append(*a, attribute{key, value{Number: strconv.FormatInt(n, 10)}})
}

// encode returns the body of one request.
func encode(version string, entries []audit.Entry) []byte {
	var resource attributes
	host, _ := os.Hostname()
	resource.text("service.name", "keygrant")
	resource.text("service.version", version)
	resource.text("host.name", host)
	if self, err := user.Current(); err == nil {
		resource.text("process.owner", self.Username)
	}
	records := make([]logRecord, len(entries))
	for i, e := range entries {
		records[i] = recordOf(e)
	}
	type object = map[string]any
	scope := object{"scope": object{"name": "keygrant.audit"}, "logRecords": records}
	logs := object{"resource": object{"attributes": resource}, "scopeLogs": []any{scope}}
	data, _ := json.Marshal(object{"resourceLogs": []any{logs}}) // it is plain data
	return data
}

func recordOf(e audit.Entry) logRecord {
	r := e.Record
	stored, _ := plainjson.Marshal(r) // it is plain data
	nanos := func(t time.Time) string { return strconv.FormatInt(max(t.UnixNano(), 0), 10) }
	out := logRecord{
		Time: nanos(cmp.Or(r.Time, time.Now())), Observed: nanos(time.Now()), Severity: 9, SeverityText: "INFO",
		EventName: "keygrant." + cmp.Or(string(r.Event), "broken"), Body: value{Text: new(string(stored))},
	}
	a := &out.Attributes
	a.text("log.record.uid", r.Hash)
	a.number("keygrant.seq", r.Seq)
	for _, field := range [][2]string{
		{"event", string(r.Event)}, {"request", r.Request}, {"tool", r.Tool}, {"command", r.Command}, {"dir", r.Dir}, {"asker", r.Asker},
		{"client", r.Client}, {"reason", r.Reason}, {"channel", r.Channel}, {"verdict", r.Verdict}, {"detail", r.Detail},
	} {
		a.text("keygrant."+field[0], field[1])
	}
	if r.Status != nil {
		a.number("keygrant.status", int64(*r.Status))
	}
	if r.Secrets != nil {
		secrets := &list{}
		for _, name := range r.Secrets {
			secrets.Values = append(secrets.Values, value{Text: &name})
		}
		*a = append(*a, attribute{"keygrant.secrets", value{List: secrets}})
	}
	switch {
	case e.Broken != nil:
		out.Severity, out.SeverityText = 17, "ERROR"
		a.text("keygrant.broken", e.Broken.Error())
	case r.Verdict == audit.Denied, r.Verdict == audit.Refused, r.Verdict == audit.Ignored, r.Event == audit.Egress:
		out.Severity, out.SeverityText = 13, "WARN"
	}
	return out
}
