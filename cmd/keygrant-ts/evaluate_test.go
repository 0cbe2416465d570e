package main

import (
	"strings"
	"testing"
)

// The limits of time and memory end the process, so the integration tests have those.
func TestAFaultIsNamed(t *testing.T) {
	for source, problem := range map[string]string{
		"\nexport default { a: ":                                      "a.ts:2:",
		"\nimport fs from 'fs';\nexport default fs.x":                 "cannot import fs",
		"\n\nexport default { deny: [process.env.X] }":                "a.ts:3: ReferenceError",
		"export default { deny: undefined }":                          "deny is not plain data",
		"export default async () => ({})":                             "not plain data",
		"function f(): number { return f() + 1 }\nexport default f()": "a.ts",
	} {
		if got, err := evaluate("a.ts", source); err == nil || !strings.Contains(err.Error(), problem) {
			t.Errorf("%q gives %q and %v, want an error with %q", source, got, err, problem)
		}
	}
}
