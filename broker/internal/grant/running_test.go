package grant

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"keygrant/internal/sys/control"
)

func TestWhatEndsACommandThatCannotBeTold(t *testing.T) {
	type step func(*Table) error
	revoke := func(r control.Revocation) step {
		return func(other *Table) error { return other.WriteRevocation(context.Background(), r) }
	}
	stop := func(r control.Revocation) step {
		return func(other *Table) error { return other.WriteStop(context.Background(), r) }
	}
	damage := func(other *Table) error {
		return os.WriteFile(filepath.Join(other.home, revocationsFile), []byte("{"), 0o600)
	}
	remove := func(other *Table) error { return os.Remove(filepath.Join(other.home, revocationsFile)) }
	k, another, all := control.Revocation{Secrets: []string{"K"}}, control.Revocation{Secrets: []string{"L"}}, control.Revocation{All: true}

	for name, c := range map[string]struct {
		before, after   []step
		command, server bool
	}{
		"a revocation":                 {after: []step{revoke(k)}, server: true},
		"a stop":                       {after: []step{revoke(k), stop(k)}, command: true, server: true},
		"a second stop":                {before: []step{stop(k)}, after: []step{stop(k)}, command: true, server: true},
		"a stop of all":                {after: []step{stop(all)}, command: true, server: true},
		"a stop, and then revoke all":  {after: []step{stop(k), revoke(all)}, command: true, server: true},
		"a stop of another secret":     {after: []step{revoke(another), stop(another)}},
		"a stop before it started":     {before: []step{stop(all), stop(k)}},
		"an old stop, then revoke all": {before: []step{stop(k)}, after: []step{revoke(all)}, server: true},
		"a damaged file":               {before: []step{stop(k)}, after: []step{damage}, server: true},
		"a lost file":                  {before: []step{revoke(k), stop(k)}, after: []step{remove}, server: true},
	} {
		t.Run(name, func(t *testing.T) {
			grants := New(t.TempDir(), nil)
			do := func(steps []step) {
				for _, step := range steps {
					if err := step(New(grants.home, nil)); err != nil {
						t.Fatal(err)
					}
				}
			}
			hold := func(server string) context.Context {
				ctx, running := grants.Track(t.Context(), control.Running{Server: server, Secrets: []control.Held{{Name: "K"}}}, [][]string{{"K"}})
				t.Cleanup(running.End)
				return ctx
			}
			do(c.before)
			command, server := hold(""), hold("files")
			do(c.after)
			grants.Poll()
			if (command.Err() != nil) != c.command || (server.Err() != nil) != c.server {
				t.Errorf("the command: %v; the wrapped server: %v", command.Err(), server.Err())
			}
		})
	}
}
