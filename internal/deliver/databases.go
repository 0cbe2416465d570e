package deliver

import (
	"fmt"
	"maps"
	"os"
	"slices"

	"keygrant/internal/deliver/postgres"
	"keygrant/internal/redact"
	"keygrant/internal/run/confine"
	"keygrant/internal/sys/disk"
)

// startDatabases starts a proxy for each bound PostgreSQL URL. It returns env with the variables that it has set for them.
func (d *Delivery) startDatabases(secrets []Secret, config postgres.Config, env map[string]string) (map[string]string, error) {
	config.Write = d.write
	if config.Names != nil && slices.ContainsFunc(secrets, Secret.isDatabase) {
		others := maps.Clone(env)
		for _, s := range secrets {
			delete(others, s.Var)
			if s.Bound == nil {
				config.Names.Others = append(config.Names.Others, string(s.Value))
			}
		}
		config.Names.Others = slices.AppendSeq(config.Names.Others, maps.Values(others))
	}
	for _, s := range secrets {
		if s.isDatabase() && d.databases[s.Name] == nil {
			if err := d.startDatabase(s, config); err != nil {
				return nil, err
			}
		}
	}
	if err := d.mapNames(config.Names); err != nil {
		return nil, err
	}
	changed := map[string]string{}
	maps.Copy(changed, env)
	for variable, roots := range postgres.Roots(slices.Collect(maps.Values(d.databases)), env) {
		path, err := d.write("database-"+variable+".pem", roots)
		if err != nil {
			return nil, err
		}
		changed[variable], d.Env = path, append(d.Env, variable+"="+path)
	}
	return changed, nil
}

func (d *Delivery) startDatabase(s Secret, config postgres.Config) error {
	// Check here too, because a password manager's value was unknown when it was bound.
	b := s.Bound
	limited := b.ReadOnly || b.Allow != nil
	if limited || b.Query || b.Body {
		return fmt.Errorf("%s: %w", s.Name, postgres.ErrHTTPOnly)
	}
	secret := postgres.Secret{Name: s.Name, URL: string(s.Value), Hosts: b.Hosts, CA: b.CA, AllowRaw: b.AllowRaw, Production: s.Production}
	proxy, err := postgres.Start(secret, config)
	if err != nil {
		return err
	}
	d.databases[s.Name] = proxy
	d.Placeholders = append(d.Placeholders, redact.Secret{Name: s.Name, Value: []byte(proxy.Password)})
	return nil
}

func (d *Delivery) mapNames(names *postgres.Names) error {
	files, err := names.Files(os.ReadFile)
	for path, content := range files {
		d.Overlays = append(d.Overlays, confine.Overlay{Path: disk.Target(path), Content: []byte(content)})
	}
	if files != nil {
		d.Env = append(d.Env, "RESOLV_MULTI=on") // or glibc may read only a name's first line
	}
	return err
}
