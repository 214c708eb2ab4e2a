package lockfile

import (
	"slices"
	"strings"
	"sync"

	"github.com/trustgate/trustgate/internal/wordlist"
)

// Tool describes a program that can download packages. The zero value is any other program.
type Tool struct {
	// Program is its usual name, such as "pnpx", and Manager the package manager behind it, such as "pnpm".
	Program, Manager string
	// Ecosystem is where its packages come from. It is empty if pins do not cover the program.
	Ecosystem Ecosystem
	// PrefersProject means that it runs a command from the project's node_modules in place of a download.
	PrefersProject bool
	// Settings are patterns for the files that it may obey in its working folder and above, weakest first.
	Settings []string
	// UserSettings are its files in the user's folders, weakest first. Each starts with "~/", or with "$CONFIG/"
	// for the folder that XDG_CONFIG_HOME names.
	UserSettings []string
	// Variables are the prefixes, in capitals, of the environment variables that hold its settings.
	Variables []string
}

// reader reads the words after a program. It reports false for a use that fetches no package to run.
type reader func(program string, args []string) (Launch, bool)

type toolRow struct {
	Tool
	read reader
	// installs are the subcommands that fetch a package without starting it.
	installs string
}

var (
	toolsOnce sync.Once
	toolTable map[string]toolRow
)

// tools returns the one table of launchers, by program. It is built at first use, since most checks need none.
func tools() map[string]toolRow {
	toolsOnce.Do(func() { toolTable = listTools() })
	return toolTable
}

func listTools() map[string]toolRow {
	list := strings.Fields
	npm := Tool{Manager: "npm", Ecosystem: NPM, PrefersProject: true, Settings: list(".npmrc"),
		UserSettings: list("~/.npmrc"), Variables: list("NPM_CONFIG_")}
	pnpm := Tool{Manager: "pnpm", Ecosystem: NPM, Settings: list(".npmrc .pnpmfile.*js"),
		UserSettings: list("$CONFIG/pnpm/rc $CONFIG/pnpm/config.yaml ~/.npmrc"), Variables: list("NPM_CONFIG_ PNPM_CONFIG_")}
	yarn := Tool{Manager: "yarn", Ecosystem: NPM, Settings: list(".npmrc .yarnrc .yarnrc.yml .yarn/plugins/**"),
		UserSettings: list("~/.yarnrc ~/.yarnrc.yml"), Variables: list("NPM_CONFIG_ YARN_")}
	bun := Tool{Manager: "bun", Ecosystem: NPM, PrefersProject: true, Settings: list(".npmrc bunfig.toml"),
		UserSettings: list("~/.npmrc ~/.bunfig.toml $CONFIG/.bunfig.toml"), Variables: list("NPM_CONFIG_ BUN_CONFIG_")}
	uv := Tool{Manager: "uv", Ecosystem: PyPI, Settings: list("uv.toml"),
		UserSettings: list("$CONFIG/uv/uv.toml"), Variables: list("UV_")}
	// A recent pipx may hand the work to uv.
	pip := Tool{Manager: "pip", Ecosystem: PyPI, Variables: list("PIP_ UV_"),
		UserSettings: []string{"~/.pip/pip.conf", "~/Library/Application Support/pip/pip.conf", "$CONFIG/pip/pip.conf"}}

	table := map[string]toolRow{}
	add := func(programs string, tool Tool, read reader, installs string) {
		for _, tool.Program = range list(programs) {
			table[tool.Program] = toolRow{tool, read, installs}
		}
	}
	add("npx", npm, nodeLaunch, "")
	add("npm", npm, nodeManagerLaunch, "i install add")
	add("pnpx pnx", pnpm, nodeLaunch, "")
	add("pnpm pn", pnpm, nodeManagerLaunch, "i install add")
	add("yarn yarnpkg", yarn, nodeManagerLaunch, "i install add")
	add("bunx", bun, nodeLaunch, "")
	add("bun", bun, nodeManagerLaunch, "i install add")
	add("uvx", uv, pythonLaunch, "")
	add("uv", uv, uvLaunch, "install add")
	add("pipx", pip, pipxLaunch, "install add")
	add("pip", pip, nil, "install add")
	add("poetry", Tool{Manager: "poetry", Ecosystem: PyPI}, nil, "install add")
	add("go", Tool{Manager: "go", Ecosystem: Go}, goLaunch, "install")
	add("docker podman nerdctl finch", Tool{Manager: "docker", Ecosystem: OCI}, imageLaunch, "pull")

	// Pins do not cover the rest.
	add("deno", Tool{}, denoLaunch, "")
	add("mise rtx", Tool{}, miseLaunch, "")
	add("dotnet", Tool{}, dotnetLaunch, "")
	add("nix-shell", Tool{}, nixShellLaunch, "")
	add("dnx jbang pkgx cnpx tnpx nlx vlx vpx rvx pip-run", Tool{}, always, "")
	add("pixi cnpm vlt gem", Tool{}, withSubcommand("exec x"), "")
	add("nix guix", Tool{}, withSubcommand("run shell"), "")
	add("docker-compose podman-compose", Tool{}, withSubcommand("run up"), "")
	add("thv kubectl wasmer", Tool{}, withSubcommand("run"), "")
	add("cs coursier", Tool{}, withSubcommand("launch"), "")
	return table
}

// toolFor looks a command's first word up, also where it has a version, as in pip3 and pnpm@9, or names the
// script behind a launcher, as in npx-cli.js and yarn-4.1.0.cjs.
func toolFor(word string) (toolRow, bool) {
	name := programName(word)
	if row, ok := tools()[name]; ok {
		return row, true
	}
	stem, _, _ := strings.Cut(name, "@")
	for _, suffix := range []string{".js", ".cjs", ".mjs"} {
		// Other scripts of such a name, such as go.js, are the project's own.
		if script, ok := strings.CutSuffix(stem, suffix); ok {
			row := tools()[strings.TrimRight(strings.TrimSuffix(script, "-cli"), "0123456789.-")]
			return row, row.Ecosystem == NPM
		}
	}
	row, ok := tools()[strings.TrimRight(stem, "0123456789.-")]
	return row, ok
}

// ToolNamed describes the program that a command's first word names, by name or by path.
func ToolNamed(word string) (Tool, bool) {
	row, ok := toolFor(word)
	if !ok {
		return Tool{}, false
	}
	tool := row.Tool
	tool.Settings, tool.UserSettings = slices.Clone(tool.Settings), slices.Clone(tool.UserSettings)
	tool.Variables = slices.Clone(tool.Variables)
	return tool, true
}

// Programs returns the usual names of the programs whose downloads pins can cover, in order.
func Programs() []string {
	names := []string{"pip3"}
	for name, row := range tools() {
		if row.Ecosystem != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Tool describes the launch's program. It is the zero value for a plugin or a repository.
func (l Launch) Tool() Tool {
	program, _, _ := strings.Cut(l.Launcher, " ")
	tool, _ := ToolNamed(program)
	return tool
}

// Installs returns the packages that one command fetches without starting them, as `npm install NAME` does.
func Installs(argv []string) []Launch {
	if len(argv) == 0 {
		return nil
	}
	row, ok := toolFor(argv[0])
	// The verb may follow an option or a group, as in `uv tool install`.
	verb := slices.IndexFunc(argv, func(arg string) bool { return wordlist.In(arg, row.installs) })
	if !ok || verb < 0 || slices.Contains(argv[:verb], "run") {
		return nil
	}
	var found []Launch
	for _, spec := range argv[verb+1:] {
		if strings.HasPrefix(spec, "-") {
			continue
		}
		launch := Launch{Launcher: row.Program + " " + argv[verb]}
		switch row.Ecosystem {
		case NPM:
			launch.setNPM(spec)
		case PyPI:
			launch.setPython(spec)
		case OCI:
			launch.setImage(spec)
		case Go:
			if strings.Contains(spec, "@") {
				launch.setPrefixed("go:" + spec)
			}
		}
		if launch.Name != "" {
			found = append(found, launch)
		}
	}
	return found
}
