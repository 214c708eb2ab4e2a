package resolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/lockfile"
)

// installPython makes the entry a virtual environment in venv. uvx itself ignores hashes, so it is not used.
func (s *Supplier) installPython(ctx context.Context, scratch, dir string, pin lockfile.Pin) error {
	source := filepath.Join(scratch, "src")
	if pin.Ecosystem == lockfile.Git {
		if err := s.checkOutPin(ctx, scratch, source, pin); err != nil {
			return err
		}
	}
	venv := filepath.Join(dir, "venv")
	wanted, projectLeast, err := s.requestedWheels(ctx, scratch, pin)
	if err != nil {
		return err
	}
	var needed []string
	err = withPython(pin.Python, func(least string) error {
		create := []string{"venv", "--relocatable", "--no-project", venv}
		if least = cmp.Or(least, projectLeast); pin.Python != "" {
			create = append(create, "--python", pin.Python)
		} else if least != "" {
			create = append(create, "--python", ">="+least)
		}
		err := os.RemoveAll(venv)
		if err == nil {
			_, err = s.run(ctx, scratch, nil, "uv", create...)
		}
		if err == nil {
			needed, err = s.neededWheels(ctx, scratch, venv, wanted, pin)
		}
		return err
	})
	if err != nil {
		return err
	}
	// This comes before any wheel, which can replace any file in the environment.
	python, err := s.basePython(ctx, scratch, venv)
	if err == nil {
		err = writeRequirements(scratch, "requirements.txt", needed)
	}
	if err != nil {
		return err
	}
	// uv trusts its unpacked cache without hashing it again. To compile, it starts the environment's own
	// Python, which runs every wheel's .pth files.
	install := []string{"pip", "install", "--python", venv, "--no-deps", "--no-cache", "--link-mode", "copy",
		"--no-compile-bytecode", "--no-progress"}
	if len(needed) > 0 {
		if _, err := s.run(ctx, scratch, nil, "uv", append(install, "--require-hashes", "--only-binary", ":all:", "-r",
			"requirements.txt")...); err != nil {
			return err
		}
	}
	if pin.Ecosystem == lockfile.Git {
		// This runs the build backend of an approved commit, with the pinned build tools, and with none of the user's secrets.
		if _, err := s.scrubbed().run(ctx, scratch, nil, "uv",
			append(install, "--no-build-isolation", "--no-sources", "--no-config", "--offline", "--", source)...); err != nil {
			return err
		}
	}
	// Bytecode is written now, so that it is verified too. A file that does not compile is no fault of the install.
	_, _ = s.runAt(ctx, scratch, nil, python, "-I", "-S", "-m", "compileall", "-qq", "-j", "0", venv)
	return errors.Join(context.Cause(ctx), dropCutBytecode(venv))
}

// basePython returns the interpreter that a new environment rests on.
func (s *Supplier) basePython(ctx context.Context, scratch, venv string) (string, error) {
	if runtime.GOOS != "windows" {
		return filepath.EvalSymlinks(filepath.Join(venv, "bin", "python"))
	}
	out, err := s.runAt(ctx, scratch, nil, filepath.Join(venv, "Scripts", "python.exe"), "-I", "-B", "-X", "utf8", "-c",
		"import sys; print(sys._base_executable)")
	return strings.TrimSpace(string(out)), err
}

// neededWheels holds the tree to what the packages themselves declare, since trust.lock is the
// repository's word. It returns the requirements, with hashes, of those that this machine needs.
func (s *Supplier) neededWheels(ctx context.Context, scratch, venv string, wanted []string, pin lockfile.Pin) ([]string, error) {
	var constraints []string
	for _, member := range pin.Packages {
		constraints = append(constraints, strings.TrimSuffix(member.Name+"=="+member.Version+" ; "+member.Marker, " ; "))
	}
	if err := errors.Join(writeRequirements(scratch, "requirements.in", wanted),
		writeRequirements(scratch, "constraints.txt", constraints)); err != nil {
		return nil, err
	}
	out, err := s.run(ctx, scratch, nil, "uv", "pip", "compile", "requirements.in", "--constraints", "constraints.txt",
		"--python", venv,
		"--only-binary", ":all:", "--refresh", "--no-header", "--no-annotate", "--no-progress")
	if err != nil {
		return nil, err
	}
	var needed []string
	for line := range strings.Lines(string(out)) {
		name, rest, found := strings.Cut(line, "==")
		if !found || strings.ContainsAny(line[:1], " #-") {
			continue
		}
		name, _, _ = strings.Cut(name, "[")
		version, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
		var digests []string
		for _, member := range pin.Packages {
			if member.Name == name && member.Version == version {
				digests = append(digests, member.Digests...)
			}
		}
		if digests == nil {
			return nil, fmt.Errorf("it needs %s %s here, which its pin lacks; run `trust lock --update` or `trust review --update-pins`", name, version)
		}
		needed = append(needed, name+"=="+version+" --hash="+strings.Join(digests, " --hash="))
	}
	return needed, nil
}

// requestedWheels reads back from a pin's request what the launch asked for.
func (s *Supplier) requestedWheels(ctx context.Context, scratch string, pin lockfile.Pin) (wanted []string,
	leastPython string, err error) {
	parts := strings.Split(strings.TrimSuffix(pin.Request, " python "+pin.Python), " with ")
	_, list, _ := strings.Cut(parts[0], "[")
	list, _, _ = strings.Cut(list, "]")
	if pin.Ecosystem != lockfile.Git {
		return append(parts[1:], pin.Name+"["+list+"]=="+pin.Version), "", nil
	}
	declared, least, err := s.projectRequirements(ctx, scratch, pin.Version, strings.Split(list, ","))
	return slices.Concat(declared, parts[1:]), least, err
}

// dropCutBytecode removes the cached bytecode that a full disk may have cut short, which Python does not notice
// when it writes it. Such a file ends at a page's end. Without it, Python reads the source.
func dropCutBytecode(venv string) error {
	const page = 4096
	return filepath.WalkDir(venv, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || filepath.Ext(path) != ".pyc" ||
			filepath.Base(filepath.Dir(path)) != "__pycache__" {
			return err
		}
		info, err := entry.Info()
		if err == nil && info.Size()%page == 0 {
			err = os.Remove(path)
		}
		return err
	})
}
