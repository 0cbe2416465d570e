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

type object = map[string]any

// attributes is a list of OTLP's key and value pairs.
type attributes []object

// add appends a value of an OTLP type, unless it is the empty string.
func (a *attributes) add(key, kind string, value any) {
	if value != "" {
		*a = append(*a, object{"key": key, "value": object{kind: value}})
	}
}

func (a *attributes) text(key, text string) { a.add(key, "stringValue", text) }

// encode returns the body of one export request.
func encode(version string, entries []audit.Entry) []byte {
	var resource attributes
	host, _ := os.Hostname()
	resource.text("service.name", "keygrant")
	resource.text("service.version", version)
	resource.text("host.name", host)
	if self, err := user.Current(); err == nil {
		resource.text("process.owner", self.Username)
	}
	var records []object
	for _, e := range entries {
		records = append(records, logRecord(e))
	}
	scope := object{"scope": object{"name": "keygrant.audit"}, "logRecords": records}
	logs := object{"resource": object{"attributes": resource}, "scopeLogs": []any{scope}}
	data, _ := json.Marshal(object{"resourceLogs": []any{logs}}) // it is plain data
	return data
}

// logRecord converts an entry to an OTLP log record. OTLP's JSON writes 64-bit numbers as strings.
func logRecord(e audit.Entry) object {
	r := e.Record
	var a attributes
	a.text("log.record.uid", r.Hash)
	a.add("keygrant.seq", "intValue", strconv.FormatInt(r.Seq, 10))
	for _, field := range [][2]string{
		{"event", string(r.Event)}, {"request", r.Request}, {"tool", r.Tool}, {"command", r.Command}, {"dir", r.Dir}, {"asker", r.Asker},
		{"client", r.Client}, {"reason", r.Reason}, {"channel", r.Channel}, {"verdict", r.Verdict}, {"detail", r.Detail},
	} {
		a.text("keygrant."+field[0], field[1])
	}
	if r.Status != nil {
		a.add("keygrant.status", "intValue", strconv.Itoa(*r.Status))
	}
	if r.Secrets != nil {
		var names []object
		for _, name := range r.Secrets {
			names = append(names, object{"stringValue": name})
		}
		a.add("keygrant.secrets", "arrayValue", object{"values": names})
	}
	severity, severityText := 9, "INFO"
	switch {
	case e.Broken != nil:
		severity, severityText = 17, "ERROR"
		a.text("keygrant.broken", e.Broken.Error())
	case r.Verdict == audit.Denied, r.Verdict == audit.Refused, r.Verdict == audit.Ignored, r.Event == audit.Egress:
		severity, severityText = 13, "WARN"
	}
	stored, _ := plainjson.Marshal(r) // it is plain data
	nanos := func(t time.Time) string { return strconv.FormatInt(max(t.UnixNano(), 0), 10) }
	return object{
		"timeUnixNano": nanos(cmp.Or(r.Time, time.Now())), "observedTimeUnixNano": nanos(time.Now()),
		"severityNumber": severity, "severityText": severityText, "eventName": "keygrant." + cmp.Or(string(r.Event), "broken"),
		"body": object{"stringValue": string(stored)}, "attributes": a,
	}
}
