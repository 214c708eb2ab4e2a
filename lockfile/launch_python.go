package lockfile

import (
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/wordlist"
)

const pythonValued = "--from --spec --with -w --python -p --with-editable --with-requirements -c --constraints --constraint -b " +
	"--build-constraints --overrides --env-file --index --default-index -i --index-url --extra-index-url -f --find-links " +
	"--index-strategy --keyring-provider -P --upgrade-package --resolution --prerelease --exclude-newer --reinstall-package " +
	"--refresh-package --link-mode -C --config-setting --cache-dir --color --directory --project --config-file " +
	"--allow-insecure-host --python-preference --python-platform --pip-args --torch-backend --extra --group --package"

func pipxLaunch(_ string, args []string) (Launch, bool) {
	before, after, ok := subcommand(args, "", "run")
	if !ok {
		return Launch{}, false
	}
	return pythonLaunch("pipx run", slices.Concat(before, after))
}

func uvLaunch(_ string, args []string) (Launch, bool) {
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
		fetches = fetches || wordlist.In(o.name, "--with -w --with-requirements")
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
		case wordlist.In(o.name, "--from --spec"):
			from = o.value
		case wordlist.In(o.name, "--with -w"):
			launch.addPython(o.value)
		case wordlist.In(o.name, "--python -p") && word(o.value, ".") && isDigit(strings.TrimPrefix(o.value+" ", "python")[0]):
			launch.Python = strings.TrimPrefix(o.value, "python")
		case !wordlist.In(
			o.name, "-q -qq --quiet -v --verbose --isolated --refresh --refresh-package -n --no-cache --no-progress --color --offline "+
				"--native-tls --system-certs -U --upgrade --reinstall --link-mode --no-env-file --no-config"):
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
