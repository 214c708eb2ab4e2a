package lockfile

import (
	"slices"
	"strings"
)

// launcher reads the words after a launcher's program. It reports false for a use that fetches no package to run.
func launcher(program string, args []string) (Launch, bool) {
	switch program {
	case "npx", "bunx", "pnpx", "pnx":
		return nodeLaunch(program, args)
	case "npm", "pnpm", "yarn", "bun":
		return nodeManagerLaunch(program, args)
	case "uvx":
		return pythonLaunch(program, args)
	case "uv":
		return uvLaunch(args)
	case "pipx":
		if before, after, ok := subcommand(args, "", "run"); ok {
			return pythonLaunch("pipx run", slices.Concat(before, after))
		}
	case "go":
		return goLaunch(args)
	case "docker", "podman", "nerdctl":
		return imageLaunch(program, args)
	case "deno":
		return denoLaunch(args)
	case "dnx", "jbang":
		return unsupported(program), len(args) > 0
	case "nix":
		_, _, ok := subcommand(args, "--extra-experimental-features --experimental-features", "run", "shell")
		return unsupported("nix run"), ok
	case "dotnet":
		return unsupported("dotnet tool exec"), len(args) > 1 && (args[0] == "dnx" || args[0] == "tool" && args[1] == "exec")
	}
	return Launch{}, false
}

func unsupported(launcher string) Launch {
	return Launch{Launcher: launcher, Unpinnable: "pins do not cover " + launcher}
}

// among reports whether a list separated by spaces holds name.
func among(list, name string) bool {
	for entry := range strings.FieldsSeq(list) {
		if entry == name {
			return true
		}
	}
	return false
}

// subcommand finds one of names behind a program's global options, of which the valued ones take a word.
func subcommand(args []string, valued string, names ...string) (before, after []string, ok bool) {
	for i := 0; i < len(args); i++ {
		switch {
		case slices.Contains(names, args[i]):
			return args[:i], args[i+1:], true
		case among(valued, args[i]):
			i++
		case !strings.HasPrefix(args[i], "-"):
			return nil, nil, false
		}
	}
	return nil, nil, false
}

// option is one of a launcher's own options.
type option struct{ name, value string }

// leadingOptions reads options up to the first other word. The valued ones take a word, or a value after "=".
func leadingOptions(args []string, valued string) (options []option, rest []string) {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		name, value, inline := strings.Cut(args[0], "=")
		args = args[1:]
		if name == "--" {
			break
		}
		if !inline && among(valued, name) && len(args) > 0 {
			value, args = args[0], args[1:]
		}
		options = append(options, option{name, value})
	}
	return options, args
}

func (l *Launch) refuseOption(name string) {
	l.refuse("the option " + name + " may change what " + l.Launcher + " fetches or runs")
}

const nodeValued = "-p --package -c --call --registry --userconfig --globalconfig --cache --prefix -C --dir --cwd -w --workspace " +
	"--node-options --script-shell --shell --loglevel --before --tag --reporter --allow-build --filter -F"

func nodeManagerLaunch(program string, args []string) (Launch, bool) {
	names := []string{"dlx"}
	switch program {
	case "npm":
		names = []string{"exec", "x", "exe"}
	case "bun":
		names = []string{"x"}
	}
	if before, after, ok := subcommand(args, nodeValued, names...); ok {
		return nodeLaunch(program+" "+names[0], slices.Concat(before, after))
	}
	// An option that is not known to take a value may still take one, as in `npm --omit dev exec`.
	for i := 1; i < len(args) && (strings.HasPrefix(args[i-1], "-") || i > 1 && strings.HasPrefix(args[i-2], "-")); i++ {
		if slices.Contains(names, args[i]) && args[i-1] != "run" {
			launch := Launch{Launcher: program + " " + names[0]}
			launch.refuseOption(optionName(args[0]))
			return launch, true
		}
	}
	creators := []string{"create"}
	if program == "npm" {
		creators = append(creators, "init")
	}
	if _, after, ok := subcommand(args, nodeValued, creators...); ok {
		_, rest := leadingOptions(after, nodeValued+" --scope")
		return unsupported(program + " create"), len(rest) > 0
	}
	return Launch{}, false
}

func nodeLaunch(name string, args []string) (Launch, bool) {
	launch := Launch{Launcher: name}
	options, rest := leadingOptions(args, nodeValued)
	var packages []string
	var yes, never, calls bool
	launch.refuseMisreadOptions(options, args, rest)
	for _, o := range options {
		switch {
		case o.name == "-p" || o.name == "--package":
			packages = append(packages, o.value)
		case among("-y --yes", o.name):
			yes, never = o.value != "false", o.value == "false"
		case among("--no --no-install --no-yes", o.name):
			yes, never = false, o.value == ""
		case among("-c --call --shell-mode", o.name):
			calls = true
			launch.refuseOption(o.name)
		case !among("-q --quiet -s --silent --loglevel --reporter --prefer-offline --prefer-online --offline --ignore-scripts "+
			"--no-audit --no-fund --no-update-notifier --no-progress --ignore-existing --verbose", o.name):
			launch.refuseOption(o.name)
		}
	}
	if len(rest) == 0 && len(packages) == 0 {
		return launch, calls
	}
	named := len(packages) > 0
	if len(rest) > 0 {
		if named {
			launch.Program = rest[0]
		} else {
			packages = rest[:1]
		}
		launch.Args = rest[1:]
	} else {
		launch.refuse("it names no command")
	}
	if name == "npm exec" {
		launch.dropNPMSeparator(args)
	}
	launch.setNPM(packages[0])
	for _, spec := range packages[1:] {
		var other Launch
		if other.setNPM(spec); other.Ecosystem != NPM {
			launch.OwnCopy = false
			launch.refuse("a further package is not a registry package")
			continue
		}
		launch.With = append(launch.With, other.String())
	}
	if launch.OwnCopy {
		launch.Name = packages[0]
	}
	if usesProject := !strings.HasPrefix(name, "pn") && name != "yarn dlx"; usesProject && launch.Ecosystem == NPM {
		launch.OwnCopy = never && launch.Unpinnable == ""
		launch.PrefersOwnCopy = !yes && launch.Spec == ""
	}
	return launch, true
}

// refuseMisreadOptions covers the harmless options that can still make another word the package.
func (l *Launch) refuseMisreadOptions(options []option, args, rest []string) {
	own := args[:len(args)-len(rest)]
	for _, o := range options {
		var sound bool
		switch o.name {
		case "-p", "--package":
			sound = true
		case "--loglevel", "--reporter":
			// A launcher that lacks the option takes its value for the package.
			known := strings.HasPrefix(l.Launcher, "pn") || strings.HasPrefix(l.Launcher, "np") && o.name == "--loglevel"
			sound = known && word(o.value, "-")
		default:
			// npm reads --yes=NAME as --yes NAME.
			sound = o.value == "" || among("true false", o.value)
		}
		if !sound || slices.Contains(own, o.name+"=") {
			l.refuseOption(o.name)
		}
	}
	if len(options) == 0 || len(rest) == 0 || own[len(own)-1] == "--" {
		return
	}
	// npx takes the word after a switch that it does not know for a value, and reads options on from there.
	last := options[len(options)-1].name
	unknown := l.Launcher == "npx" && strings.HasPrefix(last, "--no") && last != "--no-install"
	if among("true false null", rest[0]) || unknown && len(rest) > 1 && strings.HasPrefix(rest[1], "-") {
		l.refuseOption(last)
	}
}

// optionName leaves out a value, which may be a secret.
func optionName(arg string) string {
	name, _, _ := strings.Cut(arg, "=")
	return name
}

// dropNPMSeparator follows `npm exec`, which unlike npx keeps reading its own options up to "--".
func (l *Launch) dropNPMSeparator(all []string) {
	if slices.Contains(all[:len(all)-len(l.Args)], "--") {
		return
	}
	for i, arg := range l.Args {
		if arg == "--" {
			l.Args = slices.Concat(l.Args[:i], l.Args[i+1:])
			return
		}
		if name := optionName(arg); strings.HasPrefix(name, "-") && !among("-y --yes", name) {
			l.refuseOption(name)
		}
	}
	l.Args = slices.DeleteFunc(slices.Clone(l.Args), func(arg string) bool { return arg == "-y" || arg == "--yes" })
}

const pythonValued = "--from --spec --with -w --python -p --with-editable --with-requirements -c --constraints --constraint -b " +
	"--build-constraints --overrides --env-file --index --default-index -i --index-url --extra-index-url -f --find-links " +
	"--index-strategy --keyring-provider -P --upgrade-package --resolution --prerelease --exclude-newer --reinstall-package " +
	"--refresh-package --link-mode -C --config-setting --cache-dir --color --directory --project --config-file " +
	"--allow-insecure-host --python-preference --python-platform --pip-args --torch-backend --extra --group --package"

func uvLaunch(args []string) (Launch, bool) {
	if before, after, ok := subcommand(args, pythonValued, "tool"); ok {
		between, after, ok := subcommand(after, pythonValued, "run", "uvx")
		if !ok {
			return Launch{}, false
		}
		return pythonLaunch("uv tool run", slices.Concat(before, between, after))
	}
	_, after, ok := subcommand(args, pythonValued, "run")
	if !ok {
		return Launch{}, false
	}
	// A plain `uv run` runs the project. It fetches something else only when told to.
	options, rest := leadingOptions(after, pythonValued)
	fetches := len(rest) > 0 && strings.Contains(rest[0], "://")
	for _, o := range options {
		fetches = fetches || among("--with -w --with-requirements", o.name)
	}
	return unsupported("uv run --with"), fetches
}

func pythonLaunch(name string, args []string) (Launch, bool) {
	launch := Launch{Launcher: name}
	options, rest := leadingOptions(args, pythonValued)
	if len(rest) == 0 {
		return launch, false
	}
	from := ""
	for _, o := range options {
		switch {
		case among("--from --spec", o.name):
			from = o.value
		case among("--with -w", o.name):
			launch.addPython(o.value)
		case among("--python -p", o.name) && word(o.value, ".") && isDigit(strings.TrimPrefix(o.value+" ", "python")[0]):
			launch.Python = strings.TrimPrefix(o.value, "python")
		case !among("-q -qq --quiet -v --verbose --isolated --refresh --refresh-package -n --no-cache --no-progress --color --offline "+
			"--native-tls --system-certs -U --upgrade --reinstall --link-mode --no-env-file --no-config", o.name):
			launch.refuseOption(o.name)
		}
	}
	launch.Args = rest[1:]
	if from == "" {
		launch.Program = launch.setPython(rest[0])
	} else {
		launch.setPython(from)
		launch.Program = rest[0]
	}
	return launch, true
}

func (l *Launch) addPython(list string) {
	requirements := []string{list}
	if !strings.ContainsAny(list, "[<>") {
		requirements = strings.Split(list, ",")
	}
	for _, requirement := range requirements {
		var other Launch
		if other.setPython(requirement); other.Ecosystem != PyPI {
			l.refuse("a further package is not a registry package")
			continue
		}
		l.With = append(l.With, other.String())
	}
}

func goLaunch(args []string) (Launch, bool) {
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
		if !among("-v -trimpath -buildvcs", o.name) {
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
			takesWord = !strings.Contains(arg, "=") && !among(imageSwitches, arg)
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
	if launch.setImage(rest[0]); slices.ContainsFunc(launch.Options, func(arg string) bool { return optionName(arg) == "--rootfs" }) {
		launch.refuseOption("--rootfs")
	}
	return launch, true
}

func denoLaunch(args []string) (Launch, bool) {
	for _, arg := range args {
		if scheme, _, ok := strings.Cut(arg, ":"); ok && among("npm jsr http https", scheme) {
			return unsupported("deno"), true
		}
	}
	return unsupported("deno"), len(args) > 1 && args[0] == "x"
}
