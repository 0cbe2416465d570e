// Package deliver gives approved values to one command: as a variable, as a private file, or as a placeholder that a
// proxy replaces with the value.
package deliver

import (
	"fmt"
	"maps"
	"slices"

	"keygrant/internal/deliver/httpproxy"
	"keygrant/internal/deliver/origin"
	"keygrant/internal/deliver/postgres"
	"keygrant/internal/deliver/scratch"
	"keygrant/internal/deliver/served"
	"keygrant/internal/project/importer"
	"keygrant/internal/redact"
	"keygrant/internal/run/confine"
)

// A Secret is a value to deliver in the variable Var.
type Secret struct {
	Var, Name string
	Value     []byte
	// File puts the value in a private file, and that file's path in the variable.
	File bool
	// FileOnly leaves the variable unset, for a secret that is only in a served file.
	FileOnly   bool
	Production bool
	// Bound, if set, says where a proxy may send the value. The command gets a placeholder.
	Bound *httpproxy.Secret
}

func (s Secret) isDatabase() bool { return s.Bound != nil && postgres.IsURL(string(s.Value)) }

// forProxy returns the value with its binding, if it has one.
func (s Secret) forProxy() (sent httpproxy.Secret) {
	if s.Bound != nil {
		sent = *s.Bound
	}
	sent.Name, sent.Value = s.Name, string(s.Value)
	return sent
}

// A Delivery holds the variables, files and proxies of one command. The caller must close it.
type Delivery struct {
	// Env is to be added to the command's environment.
	Env []string
	// Overlays replace some files for the command, if it has a mount namespace.
	Overlays []confine.Overlay
	// Placeholders are the placeholders and the proxy token of this command. They are masked too, because they look like leaked values.
	Placeholders []redact.Secret
	// Watch, if set, must get the command line and its output. It looks for signs that a placeholder did not work.
	Watch func(text []byte)
	// Remote, if set, puts the values into requests to a remote server.
	Remote *origin.Transport

	// given holds what the command gets for each secret, by name: a value, a path or a placeholder.
	given map[string]string
	notes []string
	files *scratch.Dir
	proxy *httpproxy.Proxy
	// databases are by the name of their secret.
	databases map[string]*postgres.Proxy
}

// Prepare returns the Delivery of secrets. It starts a proxy for each bound PostgreSQL URL, configured by database,
// and one HTTP proxy for all other bound secrets, configured by config.
func Prepare(secrets []Secret, config httpproxy.Config, database postgres.Config) (*Delivery, error) {
	d := &Delivery{given: map[string]string{}, databases: map[string]*postgres.Proxy{}}
	var err error
	if config.Env, err = d.startDatabases(secrets, database, config.Env); err == nil {
		err = d.startProxy(secrets, config)
	}
	for i := 0; i < len(secrets) && err == nil; i++ {
		err = d.deliver(secrets[i])
	}
	if err == nil && d.proxy != nil {
		err = d.routeThroughProxy()
	}
	if err != nil {
		d.Close(false)
	}
	return d, err
}

func (d *Delivery) startProxy(secrets []Secret, config httpproxy.Config) (err error) {
	for _, s := range secrets {
		added := slices.ContainsFunc(config.Secrets, func(other httpproxy.Secret) bool { return other.Name == s.Name })
		if s.Bound != nil && !s.isDatabase() && !added {
			config.Secrets = append(config.Secrets, s.forProxy())
		}
	}
	if config.Secrets != nil {
		d.proxy, err = httpproxy.Start(config)
	}
	return err
}

func (d *Delivery) deliver(s Secret) (err error) {
	text := string(s.Value)
	switch {
	case s.isDatabase():
		text = d.databases[s.Name].URL
	case s.Bound != nil:
		text = d.proxy.PlaceholderOf(s.Name)
		d.Placeholders = append(d.Placeholders, redact.Secret{Name: s.Name, Value: []byte(text)})
	case s.File && s.FileOnly: // another secret may have the variable
		text, err = d.write(fmt.Sprint(s.Var, ".", len(d.given)), s.Value)
	case s.File:
		text, err = d.write(s.Var, s.Value)
	case slices.Contains(s.Value, 0):
		err = fmt.Errorf("the value of %s holds a NUL byte, which no environment variable can", s.Name)
	}
	if d.given[s.Name] = text; !s.FileOnly {
		d.Env = append(d.Env, s.Var+"="+text)
	}
	return err
}

func (d *Delivery) routeThroughProxy() error {
	env, err := d.proxy.Environment(d.write)
	d.Env, d.Watch = append(d.Env, env...), d.proxy.Watch
	d.Placeholders = append(d.Placeholders, redact.Secret{Name: "PROXY_TOKEN", Value: []byte(d.proxy.Token)})
	return err
}

func (d *Delivery) write(name string, data []byte) (path string, err error) {
	if d.files == nil {
		if d.files, err = scratch.New(); err != nil {
			return "", err
		}
	}
	return d.files.Write(name, data)
}

// Dir returns the directory of its files, or "".
func (d *Delivery) Dir() string { return d.files.Path() }

// Close removes the files and stops the proxies. It returns notes for the user.
func (d *Delivery) Close(failed bool) (notes []string) {
	notes = d.notes
	d.files.Remove()
	if d.Remote != nil {
		d.Remote.Close()
	}
	if d.proxy != nil {
		notes = append(notes, d.proxy.Close(failed)...)
	}
	for _, name := range slices.Sorted(maps.Keys(d.databases)) {
		notes = append(notes, d.databases[name].Close(failed)...)
	}
	return notes
}

// ToOrigin returns the Delivery for a remote server. Only its Remote field is set.
func ToOrigin(target *origin.Target, secrets []Secret, config httpproxy.Config) (*Delivery, error) {
	byVariable := map[string]httpproxy.Secret{}
	for _, s := range secrets {
		byVariable[s.Var] = s.forProxy()
	}
	transport, err := target.Open(byVariable, config)
	if err != nil {
		return nil, err
	}
	return &Delivery{Remote: transport}, nil
}

// Serve adds an overlay of an env file with its secrets filled in. lines gives the secret for each variable. A value
// that cannot be written on its line is an error if the command has no other way to get it, and otherwise a note.
func (d *Delivery) Serve(file served.File, lines map[string]Secret) error {
	values, isNeeded := map[string]string{}, false
	for variable, s := range lines {
		values[variable], isNeeded = d.given[s.Name], isNeeded || s.FileOnly
	}
	content, err := importer.Fill(file.Path, file.Raw, values)
	if err != nil && isNeeded {
		return fmt.Errorf("nothing ran, as the command needs a file that cannot be filled in: %w", err)
	} else if err != nil {
		d.notes = append(d.notes, err.Error())
	}
	d.Overlays = append(d.Overlays, confine.Overlay{Path: file.Path, Content: content})
	return nil
}
