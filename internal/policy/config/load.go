package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"keygrant/internal/policy/engine"
	"keygrant/internal/sys/disk"
)

// MaxFile is the size of the largest config, pack or Cedar file.
const MaxFile = 256 << 10

// DefaultName is the config that keygrant makes when a directory has none.
const DefaultName = "keygrant.config.yaml"

// DefaultCedar is the Cedar file of a config that names none.
const DefaultCedar = "keygrant.cedar"

// Find returns the config file in dir, or "" if it has none.
func Find(dir string) (file string, err error) {
	for _, name := range []string{"keygrant.config", "knotrust.config"} {
		for _, extension := range []string{".yaml", ".yml", ".json", ".ts"} {
			path := filepath.Join(dir, name+extension)
			if _, err := os.Lstat(path); os.IsPermission(err) {
				return "", fmt.Errorf("looking for a policy: %w", err)
			} else if err != nil {
				continue
			}
			if file != "" {
				return "", fmt.Errorf("%s has two configs, %s and %s: keep one", dir, filepath.Base(file), filepath.Base(path))
			}
			file = path
		}
	}
	return file, nil
}

// decode validates a file's values against a shape, fills in data, and returns the keys that it ignored.
func decode(file string, root node, s shape, data any) ([]string, error) {
	ignored := map[string]bool{}
	plain, err := s.read("the file", root, ignored)
	if err != nil {
		return nil, inFile(file, err)
	}
	encoded, _ := json.Marshal(plain) // it is plain data
	return slices.Sorted(maps.Keys(ignored)), json.Unmarshal(encoded, data)
}

// Parse reads the text of a config, and the Cedar file that it names.
func Parse(file, text string) (*Config, error) { return parse(file, text, configShape()) }

func parse(file, text string, s shape) (*Config, error) {
	root, err := parseNodes(file, text)
	if err != nil {
		return nil, err
	}
	if _, hasTiers := s.fields["tiers"]; hasTiers && root.has("version") && !root.has("apiVersion") {
		return parseKnoTrust(file, root)
	}
	c := &Config{}
	if c.Ignored, err = decode(file, root, s, c); err != nil {
		return nil, err
	}
	c.File = file
	for _, item := range root.items {
		if item.key == "pdp" {
			if err := c.checkEngine(); err != nil {
				return nil, fmt.Errorf("%s:%d: %w", file, item.line, err)
			}
		}
	}
	c.setDigest()
	return c, nil
}

// checkEngine validates the engine's settings, and loads the Cedar file if there is one.
func (c *Config) checkEngine() (err error) {
	switch p := &c.PDP; {
	case p.URL+p.TokenFile != "" && !p.IsExternal(), p.Policy != "" && p.Engine != "cedar":
		return fmt.Errorf("the engine is %s, but url and tokenFile are for opa and authzen_http, and policy is for cedar",
			cmp.Or(p.Engine, "L0"))
	case p.IsExternal():
		return engine.CheckURL(p.URL)
	case p.Engine == "cedar":
		if filepath.Ext(c.CedarFile()) != ".cedar" {
			return fmt.Errorf("policy must name a file that ends in .cedar")
		}
		p.Text, err = disk.ReadText(c.CedarFile(), MaxFile)
		if err == nil {
			_, err = engine.ParseCedar(c.CedarFile(), p.Text)
		}
	}
	return err
}

// CedarFile returns the path of the Cedar policy file.
func (c *Config) CedarFile() string {
	return c.resolve(cmp.Or(c.PDP.Policy, DefaultCedar))
}

// resolve resolves a path relative to the config's directory.
func (c *Config) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(c.File), path)
}

// Token returns the bearer token for an external engine, or "" if the config has no tokenFile.
func (c *Config) Token() (string, error) {
	if c.PDP.TokenFile == "" {
		return "", nil
	}
	text, err := disk.ReadText(c.resolve(c.PDP.TokenFile), 8<<10)
	if words := strings.Fields(text); err == nil && len(words) == 1 {
		return words[0], nil
	}
	return "", cmp.Or(err, fmt.Errorf("its tokenFile, %s, must hold one word", c.PDP.TokenFile))
}

// ParsePack reads the text of a pack.
func ParsePack(file, text string) (Pack, error) {
	var read struct {
		Metadata struct{ ID, Version string }
		Tiers    map[string]Tier
	}
	root, err := parseNodes(file, text)
	if err != nil {
		return Pack{}, err
	}
	if root.has("tools") && !root.has("apiVersion") {
		return parseKnoTrustPack(file, root)
	}
	ignored, err := decode(file, root, packShape(), &read)
	return Pack{Ignored: ignored, ID: read.Metadata.ID, Version: read.Metadata.Version, Tiers: read.Tiers}, err
}

// A Loader loads and caches the config of each directory. It reads a file again only if it may have changed.
type Loader struct {
	mu   sync.Mutex
	read map[string]cacheEntry
}

type cacheEntry struct {
	config *Config
	// text is the file's content. stamps holds the disk.Identity of each path that the config depends on.
	text   string
	stamps map[string]string
}

func (l cacheEntry) current() bool {
	for path, stamp := range l.stamps {
		if disk.Identity(path) != stamp {
			return false
		}
	}
	return l.stamps != nil
}

// Load returns the config in dir, or nil if it has none.
func (l *Loader) Load(dir string) (*Config, error) { return l.load(dir, configShape) }

// System returns the administrator's envelope in dir, or nil if it has none.
func (l *Loader) System(dir string) (*Config, error) { return l.load(dir, systemShape) }

func (l *Loader) load(dir string, s func() shape) (*Config, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	last := l.read[dir]
	if last.current() {
		return last.config, nil
	}
	next := cacheEntry{stamps: map[string]string{}}
	settled := true
	depend := func(path string) {
		next.stamps[path] = disk.Identity(path)
		settled = settled && disk.Settled(path)
	}
	depend(dir)
	file, err := Find(dir)
	if file != "" {
		depend(file)
		next.text, err = disk.ReadText(file, MaxFile)
		if err != nil {
			return nil, err
		}
		// Parse only if the text has changed: a busy directory changes often, and TypeScript is slow to evaluate.
		next.config = last.config
		isSame := last.config != nil && last.config.File == file && last.text == next.text
		if !isSame || last.config.PDP.Engine == "cedar" {
			next.config, err = parse(file, next.text, s())
		}
	}
	if err != nil {
		return nil, err
	}
	if next.config != nil && next.config.PDP.Engine == "cedar" {
		depend(next.config.CedarFile())
	}
	if !settled {
		next.stamps = nil
	}
	if l.read == nil || len(l.read) > 100 {
		l.read = map[string]cacheEntry{}
	}
	l.read[dir] = next
	return next.config, nil
}
