package server

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/safeenv"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/verify"
)

// program is what runs in a launcher's place.
type program struct {
	argv []string
	// bin goes first on its PATH, as under the launcher.
	bin string
	// env is added to its environment.
	env []string
}

// lookup finds one of the user's programs outside the workspace.
type lookup func(program string) (string, error)

// programFor says how to run a launch from the verified entry at dir.
func programFor(launch lockfile.Launch, pin lockfile.Pin, dir string, look lookup) (p program, err error) {
	if launch.Program != filepath.Base(launch.Program) && launch.Program != "" {
		return p, fmt.Errorf("%q is a path, and not a command of %s", launch.Program, pin.Name)
	}
	switch pin.PackageEcosystem() {
	case lockfile.NPM:
		p, err = nodeProgram(launch, pin, dir, look)
	case lockfile.PyPI:
		p, err = pythonProgram(launch, pin, dir)
	case lockfile.Go:
		p, err = goProgram(dir)
	case lockfile.OCI:
		var engine string
		engine, err = look(launcherProgram(launch))
		p.argv = slices.Concat([]string{engine}, launch.Options, []string{pin.Name + "@" + pin.Version})
	default:
		err = fmt.Errorf("%s has no command to run", pin.Name)
	}
	p.argv = append(p.argv, launch.Args...)
	return p, err
}

// launcherProgram is "npm" for "npm exec".
func launcherProgram(launch lockfile.Launch) string {
	name, _, _ := strings.Cut(launch.Launcher, " ")
	return name
}

func nodeProgram(launch lockfile.Launch, pin lockfile.Pin, dir string, look lookup) (p program, err error) {
	p.bin = filepath.Join(dir, "node_modules", ".bin")
	file, err := verify.NodeCommand(dir, pin, launch.Program)
	if err != nil {
		return p, err
	}
	interpreter, err := shebang(file)
	if errors.Is(err, os.ErrNotExist) && pin.InstallScript {
		return p, fmt.Errorf("%s has no command until its install script has run, and a pin never runs one; "+
			"start it with `npx --allow-scripts=%[1]s`, which can be approved unpinned", pin.Name)
	}
	if err != nil {
		return p, err
	}
	if len(interpreter) == 0 && slices.Contains([]string{".js", ".mjs", ".cjs"}, filepath.Ext(file)) {
		interpreter = []string{"node"}
	}
	if len(interpreter) > 0 {
		// The package's own tree may bring the interpreter, as with tsx.
		own := filepath.Join(p.bin, interpreter[0])
		if _, missing := os.Stat(own); missing == nil && interpreter[0] != "node" {
			interpreter[0] = own
		} else if interpreter[0], err = look(interpreter[0]); err != nil {
			return p, err
		}
	}
	p.argv = append(interpreter, file)
	return p, nil
}

// shebang returns the name and options of a script's interpreter, without env or a folder.
func shebang(path string) ([]string, error) {
	file, _, err := statefile.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	line, _ := bufio.NewReaderSize(file, 512).ReadSlice('\n')
	text, ok := strings.CutPrefix(string(line), "#!")
	words := strings.Fields(text)
	for ok && len(words) > 0 {
		if name := filepath.Base(words[0]); name != "env" && name[0] != '-' && !strings.Contains(name, "=") {
			words[0] = name
			return words, nil
		}
		words = words[1:]
	}
	return nil, nil
}

func pythonProgram(launch lockfile.Launch, pin lockfile.Pin, dir string) (program, error) {
	// Bytecode written at run time would count as an edit.
	p := program{bin: filepath.Join(dir, "venv", "bin"), env: []string{"PYTHONDONTWRITEBYTECODE=1", "PYTHONNOUSERSITE=1"}}
	name := launch.Program
	if name == "" {
		name = strings.TrimSuffix(filepath.Base(pin.Name), ".git")
	}
	if runtime.GOOS == "windows" {
		p.bin, name = filepath.Join(dir, "venv", "Scripts"), name+".exe"
	}
	for _, spelling := range []string{name, strings.ReplaceAll(strings.ToLower(name), "_", "-")} {
		file := filepath.Join(p.bin, spelling)
		if _, err := os.Stat(file); err != nil {
			continue
		}
		p.argv = []string{file}
		// uv's scripts start with shell lines that find Python through programs on PATH. Python skips those lines.
		if head, err := statefile.Read(file, 1<<20); err == nil && strings.HasPrefix(string(head), "#!/bin/sh\n'''exec'") {
			p.argv = []string{filepath.Join(p.bin, "python"), file}
		}
		return p, nil
	}
	return p, fmt.Errorf("%s %s has no command %q; name one, as in `uvx --from %[1]s COMMAND`", pin.Name, pin.Version, name)
}

func goProgram(dir string) (program, error) {
	built, err := os.ReadDir(filepath.Join(dir, "bin"))
	if err != nil || len(built) != 1 {
		return program{}, errors.Join(fmt.Errorf("%s does not hold one program", dir), err)
	}
	return program{argv: []string{filepath.Join(dir, "bin", built[0].Name())}}, nil
}

// engineVariables tell a container engine's client how to reach the engine.
const engineVariables = "DOCKER_HOST DOCKER_CONTEXT DOCKER_CONFIG DOCKER_CERT_PATH DOCKER_TLS_VERIFY DOCKER_API_VERSION DOCKER_DEFAULT_PLATFORM " +
	"CONTAINER_HOST CONTAINER_CONNECTION CONTAINERD_ADDRESS CONTAINERD_NAMESPACE XDG_RUNTIME_DIR DBUS_SESSION_BUS_ADDRESS SSH_AUTH_SOCK"

// environment keeps of env the basic variables and the named ones, and sets PATH.
func (p program) environment(launch lockfile.Launch, env, named []string, path string) []string {
	if launch.Ecosystem == lockfile.OCI {
		named = slices.Concat(named, strings.Fields(engineVariables))
		for i, option := range launch.Options {
			if name, inline := strings.CutPrefix(option, "--env="); inline || i > 0 && (launch.Options[i-1] == "-e" || launch.Options[i-1] == "--env") {
				named = append(named, name)
			}
		}
	}
	kept := slices.DeleteFunc(safeenv.ForServer(env, named), func(entry string) bool { return strings.HasPrefix(strings.ToUpper(entry), "PATH=") })
	if p.bin != "" {
		path = p.bin + string(os.PathListSeparator) + path
	}
	return slices.Concat(p.env, kept, []string{"PATH=" + path})
}
