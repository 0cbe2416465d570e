package compose

import (
	"slices"
	"testing"
)

const merged = `x-base: &base {env_file: [.env, {path: b.env}]}
include: [other.yaml]
services:
  web: {<<: *base, ports: !reset []}
---
services: {web: {env_file: c.env, extends: {file: base.yaml}}}
`

func TestParseFollowsMergesAndDocuments(t *testing.T) {
	f, err := Parse(merged)
	if err != nil || !slices.Equal(f.EnvFiles["web"], []string{".env", "b.env", "c.env"}) {
		t.Errorf("got %v, %v", f.EnvFiles, err)
	}
	if !slices.Equal(f.Included, []string{"other.yaml", "base.yaml"}) {
		t.Errorf("it includes %v", f.Included)
	}
}

// FuzzParse also covers the reader of YAML.
func FuzzParse(f *testing.F) {
	f.Add(merged)
	f.Add("%YAML 1.2\n---\na: &a [*a]\n? !!binary x\n: |\n  b\n")
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := Parse(text)
		if count := len(parsed.Included) + len(parsed.EnvFiles); count > maxPaths || err != nil && count > 0 {
			t.Errorf("%q has %d services and files (%v)", text, count, err)
		}
	})
}
