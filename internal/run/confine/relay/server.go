package relay

import (
	"encoding/json"
	"os"
	"os/exec"
	"slices"

	"keygrant/internal/run/confine"
	"keygrant/internal/run/tether"
)

// Outside is how the servers run, whatever a request says.
type Outside struct {
	Home, AgentDir string
	Env            []string
}

// serverFor returns the server that confined code asks for. It reads the request from a pipe, since nothing in that can be trusted.
func (o Outside) serverFor(request Request) (*exec.Cmd, error) {
	cmd := tether.Helper("keygrant", "--home", o.Home)
	cmd.Dir, cmd.Env = request.Dir, append(slices.Clip(o.Env), confine.AgentDirVariable+"="+o.AgentDir)
	if request.Command == nil && request.URL == "" {
		cmd.Args = append(cmd.Args, "mcp")
		return cmd, nil
	}
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	go func() {
		_ = json.NewEncoder(ours).Encode(request) // the server reports what it cannot read
		_ = ours.Close()
	}()
	cmd.Args, cmd.ExtraFiles = append(cmd.Args, "wrap", "--relayed"), []*os.File{theirs}
	return cmd, nil
}

// Received reads, in `keygrant wrap --relayed`, what serverFor sent. It has no command if that fails.
func Received() (request Request) {
	pipe := os.NewFile(3, "the relay's request")
	defer pipe.Close()
	_ = json.NewDecoder(pipe).Decode(&request)
	return request
}
