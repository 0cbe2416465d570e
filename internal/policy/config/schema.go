package config

import (
	"encoding/json"
)

// MaxPattern is the length of the longest pattern.
const MaxPattern = 200

// A shape describes a valid value. The same shapes validate files and generate the published JSON Schema.
type shape struct {
	kind kind
	help string
	// options lists the allowed texts. If it is nil, any text is allowed.
	options []string
	// pattern marks a text, or the keys of a mapping, as tool patterns.
	pattern bool
	// label marks a text that may be written as a number.
	label bool
	// ignored marks a value that may be anything, and is not used.
	ignored     bool
	least, most int
	// fields holds a mapping's keys. If it is nil, each is the shape of every value or item.
	fields   map[string]shape
	required []string
	each     *shape
}

func oneOf(help string, options ...string) shape {
	return shape{kind: textKind, help: help, options: options}
}
func text(help string) shape { return shape{kind: textKind, help: help, label: true} }
func listOf(help string, each shape) shape {
	return shape{kind: listKind, help: help, each: &each}
}
func object(help string, fields map[string]shape, required ...string) shape {
	return shape{kind: mapKind, help: help, fields: fields, required: required}
}
func tier(help string) shape     { return oneOf(help, "routine", "sensitive", "critical") }
func patterns(help string) shape { return listOf(help, shape{kind: textKind, pattern: true}) }
func tierMap(help string) shape {
	return shape{kind: mapKind, help: help, pattern: true, each: new(tier(""))}
}

func header(kind string, fields map[string]shape, required ...string) shape {
	fields["$schema"] = text("")
	fields["apiVersion"] = oneOf("", "knotrust/v1")
	fields["kind"] = oneOf("", kind)
	fields["metadata"] = object("", map[string]shape{
		"id": text(""), "version": text(""), "name": text(""), "description": text(""), "signature": anything,
	})
	return object("", fields, required...)
}

func configShape() shape {
	return header("PolicyBundle", map[string]shape{
		"scope": oneOf("With org, no other config can put a tool below this one's overrides.", "personal", "org"),
		"tiers": object("", map[string]shape{
			"defaults": object("", map[string]shape{
				"unknownTool":        tier("The tier of a tool that nothing else decides. Default: sensitive."),
				"destructiveLooking": tier("The tier of a tool whose name or annotations look destructive. Default: critical."),
			}),
			"overrides": tierMap("Tiers by SERVER.TOOL or exec.SECRET pattern. The most specific wins."),
		}),
		"packs": {kind: mapKind, help: "Packs by server, as `keygrant add pack` writes them.", each: new(object("", map[string]shape{
			"id": text(""), "version": text(""), "signedBy": text("The minisign key that was verified."), "tiers": tierMap(""),
		}, "tiers"))},
		"deny": patterns("Tools and secrets that are refused without asking."),
		"failOpen": listOf("Routine tools that may run when the store or the engine cannot be reached.",
			object("", map[string]shape{
				"class": oneOf("Only routine tools can fail open.", "routine"), "tools": patterns(""),
			}, "class", "tools")),
		"approval": object("", map[string]shape{
			"channelOrder":   listOf("Where to ask, in order.", oneOf("", "dialog", "phone", "elicitation_url", "block_and_wait")),
			"timeoutSeconds": {kind: numberKind, help: "How long each channel but the dialog waits. Default: 300.", least: 1, most: 86400},
			"passMinutes":    {kind: numberKind, help: "How long a pass lasts. 0 forbids passes. Default: 60.", least: 0, most: 60},
		}),
		"pdp": object("", map[string]shape{
			"engine":    oneOf("Default: L0, which goes by the tiers alone.", "L0", "cedar", "opa", "authzen_http"),
			"url":       text("The address of the opa or authzen_http engine."),
			"tokenFile": text("A file that holds a bearer token for that engine, from this file's directory."),
			"timeoutMs": {kind: numberKind, help: "How long that engine may take. Default: 2000.", least: 1, most: 30000},
			"policy":    text("The Cedar file, from this file's directory. Default: keygrant.cedar."),
		}),
		"adminEnvelope": envelopeShape(),
	})
}

func envelopeShape() shape {
	return object("Limits that nothing else in any config can lift.", map[string]shape{
		"forceApproval": listOf("Tiers that ask every time.", tier("")),
		"tierFloors":    tierMap("The lowest tier that matching tools can have."),
		"denyTools":     patterns("Tools and secrets that are refused without asking."),
		"grantCeiling":  tier("The highest tier that a grant can cover."),
	})
}

func systemShape() shape {
	return header("PolicyBundle", map[string]shape{"scope": oneOf("", "personal", "org"), "adminEnvelope": envelopeShape()})
}

func packShape() shape {
	return header("PolicyPack", map[string]shape{"tiers": tierMap(""), "seededFromAnnotations": {kind: boolKind}}, "tiers")
}

// JSONSchemas returns the schemas of a config and of a pack, for editors.
func JSONSchemas() (config, pack []byte) {
	encode := func(title string, s shape) []byte {
		schema := s.schema()
		schema["$schema"], schema["title"] = "http://json-schema.org/draft-07/schema#", title
		data, _ := json.MarshalIndent(schema, "", "  ") // it is plain data
		return append(data, '\n')
	}
	return encode("keygrant config", configShape()), encode("keygrant policy pack", packShape())
}

func (s shape) schema() map[string]any {
	if s.ignored {
		return map[string]any{"description": "keygrant passes this over."}
	}
	types := map[kind]string{textKind: "string", numberKind: "integer", boolKind: "boolean", listKind: "array", mapKind: "object"}
	out := map[string]any{"type": types[s.kind]}
	set := func(when bool, key string, value any) {
		if when {
			out[key] = value
		}
	}
	set(s.help != "", "description", s.help)
	set(s.label, "type", []string{"string", "number"})
	set(s.options != nil, "enum", s.options)
	set(s.required != nil, "required", s.required)
	set(s.kind == numberKind, "minimum", s.least)
	set(s.kind == numberKind, "maximum", s.most)
	if s.each != nil {
		out[map[kind]string{listKind: "items", mapKind: "additionalProperties"}[s.kind]] = s.each.schema()
	}
	properties := map[string]any{}
	for key, field := range s.fields {
		properties[key] = field.schema()
	}
	set(s.fields != nil, "properties", properties)
	set(s.fields != nil, "additionalProperties", false)
	return out
}
