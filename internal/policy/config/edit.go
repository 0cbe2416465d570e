package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"keygrant/internal/policy/engine"
	"keygrant/internal/setup/confedit"
	"keygrant/internal/sys/disk"
)

const starter = `# keygrant's policy. It can only tighten until you run ` + "`keygrant trust`" + `.
apiVersion: knotrust/v1
kind: PolicyBundle
`

// A Draft is a config file with changes that have not been saved.
type Draft struct {
	File string
	// Before is empty if the file is new.
	Before, Text string
	Config       *Config
}

// Edit returns a draft of the config in dir, or of a new config if dir has none.
func Edit(dir string) (*Draft, error) {
	file, err := Find(dir)
	d := &Draft{File: filepath.Join(dir, DefaultName), Text: starter}
	if file != "" {
		d.File = file
		d.Before, err = disk.ReadText(file, MaxFile)
		d.Text = d.Before
	}
	if err == nil {
		d.Config, err = Parse(d.File, d.Text)
	}
	return d, err
}

// SetPack adds or replaces the pack for a server.
func (d *Draft) SetPack(server string, pack Pack) error {
	if d.Config.IsKnoTrusts {
		return d.setKnoTrustPack(server, pack)
	}
	want := *d.Config
	want.Packs = map[string]Pack{}
	maps.Copy(want.Packs, d.Config.Packs)
	want.Packs[server] = pack
	return d.set(want, setting{[]string{"packs", server}, pack})
}

// ChooseEngine sets the engine, with its defaults. If Cedar has no policy file, it writes an example and returns its path.
func (d *Draft) ChooseEngine(name, url, tokenFile string) (starter string, err error) {
	if d.Config.IsKnoTrusts {
		return "", fmt.Errorf("%s is in KnoTrust's own format, which has no engines: add one with --personal", d.File)
	}
	pdp := PDP{Engine: name, URL: url, TokenFile: tokenFile}
	if name == "opa" && url == "" {
		pdp.URL = "http://127.0.0.1:8181"
	}
	if name == "cedar" {
		pdp.Policy = d.Config.PDP.Policy
		path := filepath.Join(filepath.Dir(d.File), DefaultCedar)
		if _, err := os.Lstat(path); pdp.Policy == "" && errors.Is(err, fs.ErrNotExist) {
			if err := disk.Rewrite(path, []byte(engine.CedarStarter), 0o644); err != nil {
				return "", err
			}
			starter = path
		}
	}
	want := *d.Config
	want.PDP = pdp
	if err := want.checkEngine(); err != nil {
		return starter, err
	}
	return starter, d.set(want, setting{[]string{"pdp"}, pdp})
}

type setting struct {
	path  []string
	value any
}

// set applies settings to the text. It keeps the result only if that parses to exactly want.
func (d *Draft) set(want Config, settings ...setting) (err error) {
	want.setDigest()
	if Same(&want, d.Config) {
		return nil
	}
	edit := confedit.SetYAML
	switch filepath.Ext(d.File) {
	case ".json":
		edit = confedit.SetJSON
	case ".ts":
		edit = confedit.AddTypeScript
	}
	text := d.Text
	for i := 0; i < len(settings) && err == nil; i++ {
		text, err = edit(text, settings[i].path, settings[i].value)
	}
	var got *Config
	if err == nil {
		got, err = Parse(d.File, text)
	}
	if err != nil || !Same(got, &want) {
		encoded, _ := json.Marshal(settings[0].value) // it is plain data
		return fmt.Errorf("%s is written in a way that keygrant cannot safely change, so it is unchanged; set %s yourself, to %s",
			d.File, strings.Join(settings[0].path, "."), encoded)
	}
	d.Text, d.Config = text, got
	return nil
}

// Save writes the file.
func (d *Draft) Save() error { return disk.Rewrite(d.File, []byte(d.Text), 0o644) }
