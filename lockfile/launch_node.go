package lockfile

import (
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/wordlist"
)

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
		// npm takes any start of a command's name that fits only one.
		creators = strings.Fields("create creat crea cre cr init ini innit inni inn")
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
		case wordlist.In(o.name, "-y --yes"):
			yes, never = o.value != "false", o.value == "false"
		case wordlist.In(o.name, "--no --no-install --no-yes"):
			yes, never = false, o.value == ""
		case wordlist.In(o.name, "-c --call --shell-mode"):
			calls = true
			launch.refuseOption(o.name)
		case !wordlist.In(
			o.name, "-q --quiet -s --silent --loglevel --reporter --prefer-offline --prefer-online --offline --ignore-scripts "+
				"--no-audit --no-fund --no-update-notifier --no-progress --ignore-existing --verbose"):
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
	if launch.Tool().PrefersProject && launch.Ecosystem == NPM {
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
			sound = o.value == "" || wordlist.In(o.value, "true false")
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
	if wordlist.In(rest[0], "true false null") || unknown && len(rest) > 1 && strings.HasPrefix(rest[1], "-") {
		l.refuseOption(last)
	}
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
		if name := optionName(arg); strings.HasPrefix(name, "-") && !wordlist.In(name, "-y --yes") {
			l.refuseOption(name)
		}
	}
	l.Args = slices.DeleteFunc(slices.Clone(l.Args), func(arg string) bool { return arg == "-y" || arg == "--yes" })
}
