// Command dist builds the release archives and packages. The same source and Go version give the same bytes.
//
// Usage: go run ./tools/dist VERSION DIR [OS/ARCH...]
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
)

// nfpm is run and not imported, which keeps its many dependencies out of go.mod.
const nfpm = "github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0"

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: dist VERSION DIR [OS/ARCH...]")
	}
	version, dir, targets := os.Args[1], os.Args[2], os.Args[3:]
	if len(targets) == 0 {
		targets = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64", "windows/arm64"}
	}
	must(os.MkdirAll(dir, 0o750))
	for _, target := range targets {
		system, arch, _ := strings.Cut(target, "/")
		must(release(version, dir, system, arch))
	}
	var sums []byte
	for _, file := range read(dir, "keygrant_*", 0) {
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(file.data), file.name)
	}
	must(write(dir, "SHA256SUMS", sums))
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func release(version, dir, system, arch string) error {
	programs, err := os.MkdirTemp("", "dist")
	if err != nil {
		return err
	}
	defer os.RemoveAll(programs)
	env := []string{"GOOS=" + system, "GOARCH=" + arch, "GOFLAGS=", "GOAMD64=v1", "GOARM64=v8.0", "CGO_ENABLED=0"}
	ldflags := "-ldflags=-s -w -buildid= -X main.version=" + version
	if err := runGo(env, "build", "-trimpath", "-buildvcs=false", ldflags, "-o", programs, "./cmd/..."); err != nil {
		return fmt.Errorf("building for %s/%s: %w", system, arch, err)
	}
	members := read(programs, "*", 0o755)
	for _, document := range []string{"CHANGELOG.md", "LICENSE", "README.md", "docs"} {
		members = append(members, read(".", document, 0o644)...)
	}
	name := fmt.Sprintf("keygrant_%s_%s_%s", version, system, arch)
	for i := range members {
		members[i].name = path.Join(name, members[i].name)
	}
	if system == "windows" {
		return write(dir, name+".zip", zipped(members))
	}
	err = write(dir, name+".tar.gz", tarball(members))
	if system == "linux" {
		env := []string{
			"VERSION=" + packageVersion(version), "ARCH=" + arch, "PROGRAMS=" + programs, fmt.Sprint("SOURCE_DATE_EPOCH=", modTime.Unix()),
		}
		for _, format := range []string{"deb", "rpm"} {
			file := filepath.Join(dir, fmt.Sprintf("keygrant_%s_%s.%s", packageVersion(version), arch, format))
			err = errors.Join(err, runGo(env, "run", nfpm, "package", "--config", "tools/dist/nfpm.yaml", "--target", file))
		}
	}
	return err
}

// packageVersion returns a version for .deb and .rpm files.
// It begins with a digit, and sorts an untagged build before any release.
func packageVersion(version string) string {
	version = strings.ReplaceAll(version, "-", "+")
	if number := strings.TrimPrefix(version, "v"); strings.Contains(number, ".") && number[0] <= '9' {
		return number
	}
	return "0~" + version
}

func runGo(env []string, args ...string) error {
	cmd := exec.CommandContext(context.Background(), "go", args...)
	cmd.Env = append(os.Environ(), env...)
	cmd.Stderr = os.Stderr
	return cmd.Run()
}

// read returns the files in dir that match a pattern, or are under a directory that does.
func read(dir, pattern string, mode int64) (members []member) {
	files := os.DirFS(dir)
	roots, _ := fs.Glob(files, pattern)
	if len(roots) == 0 {
		must(fmt.Errorf("%s has no %s", dir, pattern))
	}
	for _, root := range roots {
		must(fs.WalkDir(files, root, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			data, err := fs.ReadFile(files, name)
			members = append(members, member{name, mode, data})
			return err
		}))
	}
	return members
}

func write(dir, name string, data []byte) error {
	return os.WriteFile(filepath.Join(dir, name), data, 0o644) //nolint:gosec // a release is public
}
