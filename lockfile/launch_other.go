package lockfile

import (
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/wordlist"
)

func goLaunch(_ string, args []string) (Launch, bool) {
	before, after, ok := subcommand(args, "-C", "run")
	if !ok {
		return Launch{}, false
	}
	options, rest := leadingOptions(slices.Concat(before, after),
		"-C -p -asmflags -buildmode -compiler -exec -gccgoflags -gcflags -installsuffix -ldflags -mod -modfile -overlay -pgo -pkgdir -tags -toolexec -covermode -coverpkg")
	if len(rest) == 0 || isPath(rest[0]) || !strings.Contains(rest[0], "@") || strings.HasSuffix(rest[0], ".go") {
		return Launch{}, false
	}
	launch := Launch{Launcher: "go run", Args: rest[1:]}
	for _, o := range options {
		if !wordlist.In(o.name, "-v -trimpath -buildvcs") {
			launch.refuseOption(o.name)
		}
	}
	if path, version, _ := strings.Cut(rest[0], "@"); validGoPath(path) && word(version, "._-+") {
		launch.Ecosystem, launch.Name, launch.Spec = Go, path, version
	} else {
		launch.refuse(computedPackage)
	}
	return launch, true
}

// imageSwitches are the long options of `docker run` and `podman run` that take no value.
const imageSwitches = "--rm --rmi --interactive --tty --detach --init --privileged --read-only --read-only-tmpfs --publish-all --quiet " +
	"--no-healthcheck --oom-kill-disable --sig-proxy --disable-content-trust --use-api-socket --help --replace --env-host " +
	"--http-proxy --no-hosts --no-hostname --tls-verify --passwd --unsetenv-all --rootfs --insecure-registry --debug --debug-full --experimental"

func imageLaunch(program string, args []string) (Launch, bool) {
	const globals = "--config -c --context -H --host -l --log-level --tlscacert --tlscert --tlskey --url --connection --root -n --namespace"
	_, rest, ok := subcommand(args, globals, "run")
	if !ok {
		if _, rest, ok = subcommand(args, globals, "container"); ok {
			_, rest, ok = subcommand(rest, "", "run")
		}
	}
	if !ok {
		if _, after, ok := subcommand(args, globals, "compose"); ok {
			return unsupported(program + " compose"), slices.Contains(after, "run") || slices.Contains(after, "up")
		}
		_, after, ok := subcommand(args, globals, "mcp")
		return unsupported(program + " mcp"), ok && slices.Contains(after, "run")
	}
	for len(rest) > 0 && strings.HasPrefix(rest[0], "-") {
		arg := rest[0]
		rest = rest[1:]
		if arg == "--" {
			break
		}
		// In a group of short options, the first that takes a value takes the rest of the word, or the next word.
		takesWord := len(strings.TrimLeft(arg[1:], "itdPq")) == 1
		if strings.HasPrefix(arg, "--") {
			takesWord = !strings.Contains(arg, "=") && !wordlist.In(arg, imageSwitches)
		}
		if takesWord && len(rest) > 0 {
			rest = rest[1:]
		}
	}
	launch := Launch{Launcher: program + " run"}
	if len(rest) == 0 {
		launch.refuse(computedPackage)
		return launch, !slices.Contains(args, "--help")
	}
	launch.Options, launch.Args = args[:len(args)-len(rest)], rest[1:]
	if launch.setImage(rest[0]); slices.ContainsFunc(launch.Options,
		func(arg string) bool { return optionName(arg) == "--rootfs" }) {
		launch.refuseOption("--rootfs")
	}
	return launch, true
}

func denoLaunch(program string, args []string) (Launch, bool) {
	launch := unsupported(program)
	for _, arg := range args {
		if scheme, _, ok := strings.Cut(arg, ":"); ok && wordlist.In(scheme, "npm jsr http https") {
			launch.setPrefixed(arg)
			return launch, true
		}
	}
	return launch, len(args) > 1 && args[0] == "x"
}

// miseLaunch reads `mise exec TOOL... -- COMMAND`. With no tool named, it runs the ones that the project lists.
func miseLaunch(program string, args []string) (Launch, bool) {
	const valued = "-C --cd -E --env -j --jobs -c --command -P --profile"
	_, rest, ok := subcommand(args, valued, "x", "exec")
	launch, fetches := unsupported(program+" exec"), false
	for i := 0; ok && i < len(rest) && rest[i] != "--"; i++ {
		if wordlist.In(rest[i], valued) {
			i++
		} else if !strings.HasPrefix(rest[i], "-") {
			fetches = true
			launch.setPrefixed(rest[i])
		}
	}
	return launch, fetches
}

// setPrefixed names the first package that is written like "npm:NAME@VERSION", so that a deny can match it.
func (l *Launch) setPrefixed(spec string) {
	var found Launch
	switch prefix, rest, _ := strings.Cut(spec, ":"); prefix {
	case "npm", "npx":
		found.setNPM(strings.TrimPrefix(rest, "//"))
	case "pipx", "pypi", "uvx":
		found.setPython(strings.TrimPrefix(rest, "//"))
	case "docker", "oci":
		found.setImage(strings.TrimPrefix(rest, "//"))
	case "go":
		if path, version, _ := strings.Cut(strings.TrimPrefix(rest, "//"), "@"); validGoPath(path) && only(version, "._-+") {
			found = Launch{Ecosystem: Go, Name: path, Spec: version}
		}
	}
	if l.Name == "" {
		l.Ecosystem, l.Name, l.Spec, l.Installer = found.Ecosystem, found.Name, found.Spec, found.Installer
	}
}

// addressedLaunch finds a package that any program is given by its address, as in docker://IMAGE.
func addressedLaunch(program string, args []string) (Launch, bool) {
	launch := unsupported(program)
	for _, arg := range args {
		if scheme, _, ok := strings.Cut(arg, "://"); ok && wordlist.In(scheme, "docker oci oras npx uvx go") {
			launch.setPrefixed(arg)
			return launch, true
		}
	}
	return launch, false
}

func unsupported(launcher string) Launch {
	return Launch{Launcher: launcher, Unpinnable: "pins do not cover " + launcher}
}

// always reads a program that does nothing but download and run.
func always(program string, args []string) (Launch, bool) {
	return unsupported(program), slices.ContainsFunc(args, func(arg string) bool { return !wordlist.In(arg, "--version --help -h") })
}

// withSubcommand reads a program that downloads under one of these subcommands. Its options are not known, so
// any of them may take the next word.
func withSubcommand(names string) reader {
	return func(program string, args []string) (Launch, bool) {
		for i, arg := range args {
			if wordlist.In(arg, names) {
				return unsupported(program + " " + strings.Fields(names)[0]), true
			}
			if !strings.HasPrefix(arg, "-") && (i == 0 || !strings.HasPrefix(args[i-1], "-")) {
				break
			}
		}
		return Launch{}, false
	}
}

func nixShellLaunch(program string, args []string) (Launch, bool) {
	return unsupported(program), slices.ContainsFunc(args, func(arg string) bool { return wordlist.In(arg, "-p --packages") })
}

func dotnetLaunch(_ string, args []string) (Launch, bool) {
	return unsupported("dotnet tool exec"), len(args) > 1 && (args[0] == "dnx" || args[0] == "tool" && args[1] == "exec")
}
