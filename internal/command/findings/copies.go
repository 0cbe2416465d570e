package findings

import (
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/approval"
	"keygrant/internal/command/shell"
	"keygrant/internal/sys/disk"
)

// servedFileReadBy describes what a filter or an encoder reads from a served file, or returns "".
// A Stage has no directory, so only the file's name is compared.
func (r *reporter) servedFileReadBy(words []shell.Word, stage shell.Stage) string {
	name := shell.ProgramName(words[0].Text)
	if name == "zip" || !slices.Contains(filters, name) && !slices.Contains(encoders, name) {
		return ""
	}
	paths := []string{stage.Input}
	if name != "tee" {
		paths = append(paths, shell.Texts(words[1:])...)
	}
	for _, file := range r.served {
		if slices.ContainsFunc(paths, func(path string) bool { return globMatches(filepath.Base(path), filepath.Base(file)) }) {
			return "Every secret in " + filepath.Base(file)
		}
	}
	return ""
}

// globMatches matches a path as a shell does: * does not match a name that begins with a dot.
func globMatches(pattern, path string) bool {
	isMatch, _ := filepath.Match(pattern, path)
	isHidden := strings.HasPrefix(filepath.Base(path), ".") && !strings.HasPrefix(filepath.Base(pattern), ".")
	return pattern == path || isMatch && !isHidden
}

// checkCopies warns if a served file is copied, alone or with its directory. The copy would hold the values.
func (r *reporter) checkCopies() {
	for _, file := range r.served {
		name := filepath.Base(file)
		for _, call := range r.Calls {
			if copiesFile(call, file) {
				r.warn(approval.Exposure, "Every secret in %s is copied by %s.", name, call.Name())
			}
		}
		if r.mayUnignore() {
			r.warn(approval.Exposure, "It changes what git ignores, so git could copy every secret in %s.", name)
		}
	}
}

// copiesFile reports whether a call copies file.
func copiesFile(call shell.Call, file string) bool {
	switch args := shell.Texts(call.Args[1:]); call.Name() {
	case "cp", "install", "mv":
		return includesFile(call.Dir, sourcesOf(args), file)
	case "rsync", "scp":
		return includesFile(call.Dir, args[:max(0, len(args)-1)], file) && !isExcluded(args, file)
	case "tar", "bsdtar":
		return tarAdds(args) && includesFile(call.Dir, args, file) && !isExcluded(args, file)
	case "zip", "7z", "7za", "jar":
		return includesFile(call.Dir, args, file) && !isExcluded(args, file)
	case "dd":
		return slices.ContainsFunc(args, func(arg string) bool {
			path, isInput := strings.CutPrefix(arg, "if=")
			return isInput && includesFile(call.Dir, []string{path}, file)
		})
	case "docker", "podman", "buildah", "docker-compose", "podman-compose":
		return containerCopies(call, args, file)
	case "git":
		return gitCopies(call.Dir, args, file)
	}
	return false
}

// includesFile reports whether an operand is file or a directory above it. -C changes the directory, as it does for tar and git.
func includesFile(dir string, args []string, file string) bool {
	isDir := false
	for _, arg := range args {
		if isDir {
			dir, isDir = shell.Abs(dir, arg), false
			continue
		}
		isDir = oneOf(arg, "-C", "--directory")
		if arg == "" || strings.HasPrefix(arg, "-") {
			continue
		}
		named := shell.Abs(dir, arg)
		if dir == "" && filepath.Base(arg) == filepath.Base(file) {
			return true
		}
		target := disk.Target(named)
		for _, path := range shell.Upwards(file) {
			if path == target || globMatches(filepath.Clean(named), path) {
				return true
			}
		}
	}
	return false
}

// sourcesOf returns args without the destination, which comes last unless an option names it.
func sourcesOf(args []string) []string {
	if at := slices.Index(args, "-t"); at >= 0 && at+2 < len(args) {
		return slices.Concat(args[:at], args[at+2:])
	}
	if len(args) == 0 || strings.Contains(strings.Join(args, " "), "--target-directory") {
		return args
	}
	return args[:len(args)-1]
}

// isExcluded reports whether an option excludes files with the name of file.
func isExcluded(args []string, file string) bool {
	for i, arg := range args {
		pattern, isOption := strings.CutPrefix(arg, "--exclude=")
		isOption = isOption || i > 0 && oneOf(args[i-1], "--exclude", "-x")
		if isMatch, _ := filepath.Match(strings.TrimPrefix(pattern, "./"), filepath.Base(file)); isOption && isMatch {
			return true
		}
	}
	return false
}

func tarAdds(args []string) bool {
	for i, arg := range args {
		isLetters := !strings.HasPrefix(arg, "--") && (i == 0 || strings.HasPrefix(arg, "-"))
		if isLetters && strings.ContainsAny(arg, "cru") || oneOf(arg, "--create", "--append", "--update") {
			return true
		}
	}
	return false
}

func hasAny(args []string, words ...string) bool {
	return slices.ContainsFunc(args, func(arg string) bool { return slices.Contains(words, arg) })
}

// hasFlag reports whether args has an option, by its long name or by its letter, which may be grouped with others.
func hasFlag(args []string, letter, long string) bool {
	return slices.ContainsFunc(args, func(arg string) bool {
		isLetters := strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "--")
		return arg == long || isLetters && strings.Contains(arg, letter)
	})
}

// gitCopies reports whether git is told to add or stash a file although it is ignored.
func gitCopies(dir string, args []string, file string) bool {
	switch {
	case hasAny(args, "stash"):
		return hasFlag(args, "a", "--all")
	case hasAny(args, "add", "stage") && hasFlag(args, "f", "--force"):
		return hasFlag(args, "A", "--all") || hasAny(args, "*", ":/") || includesFile(dir, args, file)
	}
	return hasAny(args, "update-index", "hash-object") && includesFile(dir, args, file)
}

// mayUnignore reports whether the command changes what git ignores, or adds files to a repository that it has just created.
func (r *reporter) mayUnignore() bool {
	isList := func(path string) bool {
		return filepath.Base(path) == ".gitignore" || strings.HasSuffix(path, "info/exclude")
	}
	var gitArgs []string
	for _, call := range r.Calls {
		args := shell.Texts(call.Args[1:])
		edits := false
		switch call.Name() {
		case "rm", "mv", "cp", "tee", "truncate", "unlink":
			edits = true
		case "sed", "perl":
			edits = hasFlag(args, "i", "--in-place")
		case "git":
			gitArgs, edits = append(gitArgs, args...), hasAny(args, "rm", "mv", "checkout", "restore")
		}
		if edits && slices.ContainsFunc(args, isList) {
			return true
		}
	}
	isWritten := slices.ContainsFunc(r.Writes, func(w shell.Write) bool { return isList(w.File.Text) })
	return isWritten || hasAny(gitArgs, "init") && hasAny(gitArgs, "add")
}

// containerCopies reports whether a file is in the context of a build, or is copied into a container.
func containerCopies(call shell.Call, args []string, file string) bool {
	if hasAny(args, "run", "exec") && !hasAny(args, "--build") {
		return false
	}
	if hasAny(args, "cp") {
		return includesFile(call.Dir, sourcesOf(args), file)
	}
	if !hasAny(args, "build", "bud", "bake", "--build") {
		return false
	}
	contexts := args
	if strings.HasSuffix(call.Name(), "compose") || hasAny(args, "compose", "bake") {
		contexts = []string{call.Dir, filepath.Dir(file)} // their config names the context, which is nearly always one of these
	}
	return slices.ContainsFunc(contexts, func(context string) bool {
		dir := disk.Target(shell.Abs(call.Dir, context))
		return dir != file && includesFile(call.Dir, []string{context}, file) && !dockerIgnores(dir, file)
	})
}

// dockerIgnores reports whether the .dockerignore of a build context certainly excludes file. The last matching pattern decides.
func dockerIgnores(context, file string) (isIgnored bool) {
	text, _ := disk.ReadText(filepath.Join(context, ".dockerignore"), 1<<20)
	rel, _ := filepath.Rel(context, file)
	names := strings.Split(filepath.ToSlash(rel), "/")
	for line := range strings.Lines(text) {
		pattern, isException := strings.CutPrefix(strings.TrimSpace(line), "!")
		pattern = strings.TrimPrefix(filepath.ToSlash(filepath.Clean(strings.TrimSpace(pattern))), "/")
		if !strings.HasPrefix(line, "#") && matchesPath(strings.Split(pattern, "/"), names) {
			isIgnored = !isException
		}
	}
	return isIgnored
}

// matchesPath reports whether patterns match a path or a directory above it. ** stands for any number of directories.
func matchesPath(patterns, names []string) bool {
	// matched[n] is set if the patterns so far match the first n names.
	matched := append([]bool{true}, make([]bool, len(names))...)
	for _, pattern := range patterns {
		next := make([]bool, len(matched))
		for n := range matched {
			if pattern == "**" {
				next[n] = slices.Contains(matched[:n+1], true)
			} else if n > 0 && matched[n-1] {
				next[n], _ = filepath.Match(pattern, names[n-1])
			}
		}
		matched = next
	}
	return slices.Contains(matched[1:], true)
}
