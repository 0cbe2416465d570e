package layers

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
	"keygrant/internal/project"
)

var (
	awsTools = strings.Fields("aws terraform tofu terragrunt cdk sam serverless sls pulumi eksctl")
	npmTools = strings.Fields("npm npx pnpm yarn bun bunx lerna changeset semantic-release release-it")
)

// toolFiles returns the .npmrc and AWS credentials files that the command's tools read.
func (l *Layers) toolFiles() (layers []*layer) {
	q := l.query
	user := cmp.Or(q.Environ["HOME"], q.Environ["USERPROFILE"])
	var paths []string
	for _, call := range q.Command.Calls {
		// A script that npm merely runs has no use for the registry's token.
		isRun := call.Name() == "npm" && call.Has("run", "run-script", "start", "test")
		if !isRun && slices.Contains(npmTools, call.Name()) {
			for _, dir := range append([]string{user}, l.files.dirsFromRoot(cmp.Or(call.Dir, q.Dir))...) {
				paths = append(paths, filepath.Join(dir, ".npmrc"))
			}
		}
		if q.Environ["AWS_PROFILE"] != "" || slices.Contains(awsTools, call.Name()) {
			paths = append(paths, filepath.Join(user, ".aws", "credentials"))
		}
	}
	for _, file := range slices.Sorted(maps.Keys(q.Stored)) {
		if project.IsAWSCredentials(file) {
			paths = append(paths, file)
		}
	}
	if file := q.Environ[project.AWSVariable]; file != "" {
		paths = append(paths, shell.Abs(q.Dir, file))
	}
	for _, file := range slices.Compact(paths) {
		if filepath.IsAbs(file) && !slices.ContainsFunc(layers, func(l *layer) bool { return l.path == file }) {
			// Its other lines are not variables.
			tool := *l.files.read(file)
			tool.lines, tool.overrides = nil, file == shell.Abs(q.Dir, q.Environ[project.AWSVariable])
			layers = append(layers, &tool)
		}
	}
	return layers
}
