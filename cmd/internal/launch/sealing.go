package launch

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/cmd/internal/launch/seal"
	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust"
)

// needSeal makes sure that a seal can be had.
func (r *run) needSeal() (err error) {
	if r.seal != nil {
		return nil
	}
	bwrap, missing := LookPath("bwrap", r.foreignRoots()...)
	if missing != nil && runtime.GOOS == "linux" {
		return errors.New("the seal needs bubblewrap, and bwrap is not on PATH; install your system's package, " +
			"as with `apt install bubblewrap` or `dnf install bubblewrap`")
	}
	r.seal, err = seal.New(bwrap)
	return err
}

// configFolders returns the folders in a workspace that hold nothing but one agent's config.
func configFolders(agent string) []string {
	switch agent {
	case "kilo":
		return words(".kilo .kilocode .opencode .agents")
	case "codewhale":
		return words(".codewhale .deepseek .agents")
	case "claude":
		return words(".claude")
	case "copilot":
		return words(".agents")
	case "":
		return words(".claude .opencode .kilo .kilocode .codex .gemini .cursor .codewhale .deepseek .agents")
	}
	return []string{"." + agent, ".agents"}
}

// userConfig returns the paths of the user's own config that can run code or loosen a rule. They are
// never items, so an agent that could write them would need no approval. The seal makes those in reserve
// if they are absent. A folder's name ends in a slash.
func userConfig(agent string, dirs userdir.Dirs) (reserve, others []string) {
	in := func(dir, names string) (paths []string) {
		for _, name := range words(names) {
			paths = append(paths, dir+"/"+name)
		}
		return paths
	}
	moved := func(variable, usual string) string {
		if value := os.Getenv(variable); filepath.IsAbs(value) {
			return filepath.Clean(value)
		}
		return filepath.Join(dirs.Home, usual)
	}
	switch agent {
	case "opencode", "kilo":
		reserve = append(in(dirs.Home, "."+agent+"/ .claude/skills/ .agents/skills/"), dirs.ConfigHome+"/"+agent+"/")
		if agent == "kilo" {
			reserve = append(reserve, in(dirs.Home, ".kilocode/ .kilocodemodes")...)
		}
		for _, suffix := range words("_CONFIG _CONFIG_DIR _TUI_CONFIG") {
			if path, err := filepath.Abs(os.Getenv(strings.ToUpper(agent) + suffix)); err == nil && os.Getenv(strings.ToUpper(agent)+suffix) != "" {
				others = append(others, path)
			}
		}
		return reserve, others
	case "claude":
		dir := moved("CLAUDE_CONFIG_DIR", ".claude")
		return in(dir, "settings.json skills/ commands/ agents/"), in(dir, "CLAUDE.md rules output-styles hooks plugins")
	case "codex":
		dir := moved("CODEX_HOME", ".codex")
		return append(in(dir, "config.toml hooks.json .env rules/ agents/"), dirs.Home+"/.agents/skills/"), in(dir, "AGENTS.md AGENTS.override.md")
	case "gemini":
		dir := moved("GEMINI_CLI_HOME", "") + "/.gemini"
		return in(dir, "settings.json policies/ commands/ agents/ skills/ extensions/"), in(dir, ".env GEMINI.md")
	case "codewhale":
		const names = "config.toml settings.toml permissions.toml mcp.json plugins skills commands agents"
		return nil, append(in(moved("CODEWHALE_HOME", ".codewhale"), names), in(dirs.Home+"/.deepseek", names)...)
	case "cursor":
		return nil, in(dirs.Home+"/.cursor", "hooks.json mcp.json permissions.json sandbox.json")
	case "copilot":
		return nil, in(moved("COPILOT_HOME", ".copilot"), "settings.json mcp-config.json permissions-config.json hooks extensions")
	}
	return nil, nil
}

// sealPlan says what to mount for the decisions that were accepted.
func (r *run) sealPlan(program string) (seal.Plan, error) {
	plan := seal.Plan{Dirs: r.dirs, Hidden: r.restriction.hidden, ReadOnly: []string{program}}
	for _, a := range Agents() {
		reserve, others := userConfig(a.Name, r.dirs)
		if a.Name == r.agent.Name {
			plan.Reserved, reserve = reserve, nil
		}
		plan.ReadOnly = slices.Concat(plan.ReadOnly, reserve, others)
	}
	plan.ReadOnly = append(plan.ReadOnly, r.profiles...)
	for _, named := range r.configs {
		if strings.HasPrefix(named.by, "-") {
			plan.ReadOnly = append(plan.ReadOnly, named.path)
		}
	}
	view := sealedView{Dirs: r.dirs, Hidden: r.restriction.hidden}
	for _, w := range r.workspaces {
		report := w.report
		plan.Roots = append(plan.Roots, report.Root)
		view.Folders = append(view.Folders, sealedFolder{w.dir, report.Agents, w.options.UserConfig, report.Digest})
		var paths []string
		for _, file := range report.Files {
			paths = append(paths, absolute(report, file.Path))
		}
		// Git's config changes all day, so it is among the files only when it asks for something.
		for _, item := range report.Items {
			if info, err := os.Stat(absolute(report, item.Path)); err == nil && info.Mode().IsRegular() && strings.Contains("/"+item.Path, "/.git/") {
				paths = append(paths, absolute(report, item.Path))
			}
		}
		plan.Files = append(plan.Files, paths...)
		for dir := w.dir; ; dir = filepath.Dir(dir) {
			for _, name := range configFolders(r.agent.Name) {
				paths = append(paths, filepath.Join(dir, name))
			}
			if dir == report.Root || dir == filepath.Dir(dir) {
				break
			}
		}
		for _, path := range slices.Concat(paths, r.restriction.hidden) {
			plan.Folders = append(plan.Folders, r.configFolderOf(report.Root, path)...)
		}
		if len(r.restriction.hidden) > 0 {
			plan.ReadOnly = append(plan.ReadOnly, gitFolders(report.Root)...)
		}
	}
	var err error
	plan.View, err = json.Marshal(view)
	return plan, err
}

// configFolderOf returns the config folders of the workspace that path is, or lies in.
func (r *run) configFolderOf(root, path string) (folders []string) {
	for ; path != root && userdir.Within(root, path); path = filepath.Dir(path) {
		// In the home folder these are the user's own, and hold the agent's history as well.
		if !slices.Contains(configFolders(""), filepath.Base(path)) || filepath.Dir(path) == userdir.Canonical(r.dirs.Home) {
			continue
		}
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			folders = append(folders, path)
		}
	}
	return folders
}

// gitFolders returns where the workspace's commits go, which for a linked worktree is outside it.
func gitFolders(root string) []string {
	folders := []string{filepath.Join(root, ".git")}
	follow := func(file, prefix string) {
		data, err := statefile.Read(file, 8<<10)
		if target, ok := strings.CutPrefix(strings.TrimSpace(string(data)), prefix); err == nil && ok {
			if !filepath.IsAbs(target) {
				target = filepath.Join(filepath.Dir(file), target)
			}
			folders = append(folders, filepath.Clean(target))
		}
	}
	follow(folders[0], "gitdir: ")
	follow(filepath.Join(folders[len(folders)-1], "commondir"), "")
	return folders
}

// sealedView is what the agent must find inside the seal.
type sealedView struct {
	Dirs    userdir.Dirs
	Hidden  userdir.Paths
	Folders []sealedFolder
}

type sealedFolder struct {
	Dir                string
	Agents             []string
	UserConfig, Digest string
}

// RunSealed is the first process inside a seal. It starts the agent only if the private copies have the
// digests that were accepted, and returns the agent's exit status.
func RunSealed(ctx context.Context, descriptor string) (int, error) {
	return seal.Init(descriptor, func(encoded []byte) error {
		var view sealedView
		if err := json.Unmarshal(encoded, &view); err != nil {
			return err
		}
		internal := &checking.Options{Dirs: view.Dirs, Hidden: view.Hidden}
		for _, folder := range view.Folders {
			options := trust.Options{Agents: folder.Agents, UserConfig: folder.UserConfig, Internal: internal}
			report, err := trust.Check(ctx, folder.Dir, options)
			if err != nil {
				return err
			}
			if report.Digest != folder.Digest {
				return fault.New(fault.Changed, "%s changed while it was being sealed, so nothing was started; try again", folder.Dir)
			}
		}
		return nil
	})
}
