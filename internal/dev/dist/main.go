// Dist writes the release archives. `make dist` runs it from the module's root.
//
// The same source, version and Go release give the same bytes, on any machine and in any folder.
package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

const versionSymbol = "github.com/trustgate/trustgate/internal/cli.version"

func main() {
	version := flag.String("version", "devel", "the version to link in and to name the archives by")
	out := flag.String("out", "dist", "the folder to write to")
	flag.Parse()
	if err := run(*version, *out, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func run(version, out string, targets []string) error {
	if version == "" || strings.ContainsAny(version, "/\\ \t\n'\"") || len(targets) == 0 {
		return errors.New("give a plain version and at least one target, as in `-version v1.2.0 linux/amd64`")
	}
	work, err := os.MkdirTemp("", "trustgate-dist")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(work) }()

	host, err := build(work, version, runtime.GOOS+"/"+runtime.GOARCH)
	if err != nil {
		return err
	}
	common, err := documents(filepath.Join(host, "trust"), version)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	// Archives of an earlier version would sit beside checksums that do not cover them.
	stale, _ := filepath.Glob(filepath.Join(out, "trustgate_*"))
	for _, path := range stale {
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	var checksums bytes.Buffer
	for _, target := range slices.Sorted(slices.Values(targets)) {
		name, archive, err := release(work, version, target, common)
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		if err := os.WriteFile(filepath.Join(out, name), archive, 0o644); err != nil {
			return err
		}
		fmt.Fprintf(&checksums, "%x  %s\n", sha256.Sum256(archive), name)
		fmt.Println(filepath.Join(out, name))
	}
	return os.WriteFile(filepath.Join(out, "checksums.txt"), checksums.Bytes(), 0o644)
}

func release(work, version, target string, common []entry) (name string, archive []byte, err error) {
	dir, err := build(work, version, target)
	if err != nil {
		return "", nil, err
	}
	notices, err := licences(target)
	if err != nil {
		return "", nil, err
	}
	entries := append(slices.Clone(common), entry{"THIRD_PARTY_LICENSES", 0o644, notices})
	programs, err := os.ReadDir(dir)
	if err != nil {
		return "", nil, err
	}
	for _, program := range programs {
		data, err := os.ReadFile(filepath.Join(dir, program.Name()))
		if err != nil {
			return "", nil, err
		}
		entries = append(entries, entry{program.Name(), 0o755, data})
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	name = "trustgate_" + version + "_" + strings.Replace(target, "/", "_", 1)
	if strings.HasPrefix(target, "windows/") {
		archive, err = zipArchive(entries)
		return name + ".zip", archive, err
	}
	archive, err = tarArchive(entries)
	return name + ".tar.gz", archive, err
}

// build returns the folder that holds both commands.
func build(work, version, target string) (string, error) {
	dir := filepath.Join(work, filepath.FromSlash(target))
	_, err := goCommand(target, "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w -buildid= -X "+versionSymbol+"="+version,
		"-o", dir+string(filepath.Separator), "./cmd/...")
	return dir, err
}

// goCommand overrides each of the user's Go settings that would change the output.
func goCommand(target string, args ...string) ([]byte, error) {
	system, processor, _ := strings.Cut(target, "/")
	command := exec.Command("go", args...)
	command.Env = append(os.Environ(), "GOOS="+system, "GOARCH="+processor, "CGO_ENABLED=0",
		"GOAMD64=v1", "GOARM64=v8.0", "GOFLAGS=-mod=readonly", "GOWORK=off", "GOFIPS140=off", "GOEXPERIMENT=")
	return output(command)
}

func output(command *exec.Cmd) ([]byte, error) {
	command.Stderr = os.Stderr
	data, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", command, err)
	}
	return data, nil
}

// documents returns what every archive holds besides the programs.
func documents(trust, version string) ([]entry, error) {
	entries, err := manPages(version, func(path []string) ([]byte, error) {
		return output(exec.Command(trust, append(slices.Clone(path), "--help")...))
	})
	if err != nil {
		return nil, err
	}
	for shell, name := range map[string]string{"bash": "trust.bash", "zsh": "_trust", "fish": "trust.fish", "powershell": "trust.ps1"} {
		script, err := output(exec.Command(trust, "completion", shell))
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry{"completions/" + name, 0o644, script})
	}
	manual, _ := filepath.Glob("docs/*.md")
	for _, name := range append([]string{"LICENSE", "README.md"}, manual...) {
		data, err := os.ReadFile(name)
		if err == nil {
			entries = append(entries, entry{filepath.ToSlash(name), 0o644, data})
		} else if name == "LICENSE" || !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return entries, nil
}

// licences joins the licence and notice files of the modules that are linked in, as those licences require.
func licences(target string) ([]byte, error) {
	list, err := goCommand(target, "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}", "./cmd/...")
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(string(list)))) {
		module, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
		files, _ := os.ReadDir(dir)
		for _, file := range files {
			name := strings.ToUpper(file.Name())
			if file.IsDir() || !strings.HasPrefix(name, "LICEN") && !strings.HasPrefix(name, "NOTICE") && !strings.HasPrefix(name, "COPYING") {
				continue
			}
			data, err := os.ReadFile(filepath.Join(dir, file.Name()))
			if err != nil {
				return nil, err
			}
			fmt.Fprintf(&text, "==== %s: %s\n\n%s\n", module, file.Name(), data)
		}
	}
	return text.Bytes(), nil
}
