package reach

import (
	"slices"
	"strings"

	"github.com/trustgate/trustgate/lockfile"
)

// installs records the packages that a command fetches without starting them, so that an allowlist can deny them.
func (f *Follower) installs(program string, args []string) {
	var verbs string
	var launcher []string
	switch strings.TrimRight(program, "0123456789.") {
	case "npm", "pnpm", "yarn", "bun":
		verbs, launcher = "i install add", []string{"npx", "--"}
	case "pip", "pipx", "uv", "poetry":
		verbs, launcher = "install add", []string{"uvx", "--"}
	case "go":
		verbs, launcher = "install", []string{"go", "run"}
	case "docker", "podman":
		verbs, launcher = "pull", []string{"docker", "run"}
	}
	// The verb may follow an option or a group, as in `uv tool install`.
	verb := slices.IndexFunc(args, func(arg string) bool { return oneOf(arg, verbs) })
	if verb < 0 || slices.Contains(args[:verb], "run") {
		return
	}
	for _, arg := range args[verb+1:] {
		if !strings.HasPrefix(arg, "-") {
			f.Installed(append(launcher, arg))
		}
	}
}

// Installed records a package that is fetched and gets no pin, given as a command that would launch it.
func (f *Follower) Installed(launch []string) {
	if f == nil || !f.step() {
		return
	}
	f.indirect(slices.DeleteFunc(lockfile.Launches(launch), func(l lockfile.Launch) bool { return l.Name == "" })...)
}
