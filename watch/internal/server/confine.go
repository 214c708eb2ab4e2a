package server

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"github.com/trustgate/trustgate/internal/companion"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/hostport"
	"github.com/trustgate/trustgate/internal/private"
	"github.com/trustgate/trustgate/internal/safeenv"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/watch/internal/sandbox"
)

// confine puts a command that has not started into its sandbox. Call release when it has ended.
func (p *Plan) confine(command *exec.Cmd, s start, call Call) (hints *hinter, release func(), err error) {
	item := s.Confined[0]
	defer func() {
		if err != nil {
			err = fault.New(fault.Settings, "%s is approved only to run confined, and was not started: %w; `%s` lets it run with your rights",
				item.Name, err, p.unconfineCommand(item.Name))
		}
	}()
	dir, err := filepath.Abs(call.Dir)
	if err != nil {
		return nil, nil, err
	}
	policy, err := p.policy(s, call, dir)
	if err != nil {
		return nil, nil, err
	}
	home := private.For(p.Dirs, p.Root, item.Server, item.Name).Home()
	if err := os.MkdirAll(home, 0o700); err != nil {
		return nil, nil, err
	}
	temp, removeTemp, err := statefile.Scratch("", "confined")
	if err != nil {
		return nil, nil, err
	}
	policy.Write = append(policy.Write, home, userdir.Canonical(temp))
	command.Env = slices.DeleteFunc(command.Env, func(entry string) bool {
		// These name the user's folders and desktop, which it cannot reach.
		name, _, _ := strings.Cut(entry, "=")
		return (safeenv.IsSession(name) || name == "CLAUDE_ENV_FILE") && !slices.Contains(slices.Concat(s.Env, s.grants().Env), name)
	})
	// Without the last two, Python and git would try to write beside what they read.
	command.Env = withVariables(command.Env, "HOME="+home, "TMPDIR="+temp, "TMP="+temp, "TEMP="+temp,
		"PYTHONDONTWRITEBYTECODE=1", "GIT_OPTIONAL_LOCKS=0")
	hints = &hinter{plan: p, items: s.Confined, dir: dir, read: slices.Concat(policy.Read, sandbox.SystemPaths()), write: policy.Write}
	policy.Refused = hints.refusedHost
	free, err := sandbox.Confine(command, policy)
	if err != nil {
		removeTemp()
		return nil, nil, err
	}
	return hints, func() {
		free()
		removeTemp()
	}, nil
}

func (p *Plan) unconfineCommand(name string) string {
	if p.User {
		return safetext.Command("trust", "grant", name, "--user", "--unconfine")
	}
	return safetext.Command("trust", "grant", name, "--unconfine")
}

// policy is all that a command may do when it starts in dir, but for its private folders.
func (p *Plan) policy(s start, call Call, dir string) (policy sandbox.Policy, err error) {
	grants := s.grants()
	policy.Read, policy.Write = slices.Concat([]string{p.Root}, grants.Read), grants.Write
	// The user's own server reads the project that it is started in, as one of the project's would.
	if project := userdir.Canonical(dir); p.User && p.mayAlwaysRead(project) {
		policy.Read = append(policy.Read, project)
	}
	// The folders may have moved since the approval.
	for _, path := range slices.Concat(policy.Read, policy.Write, sandbox.SystemPaths()) {
		if folder := p.Dirs.Overlapping(path); folder != "" {
			return policy, fmt.Errorf("it may read %s, from which the gate's own folder %s cannot be left out", path, folder)
		}
	}
	programs := slices.Concat(s.argv[:1], s.programs)
	for _, working := range s.copies {
		policy.Read, programs = append(policy.Read, userdir.Canonical(working.Dir)), append(programs, filepath.Join(working.Dir, "venv/bin/python"))
		if own, err := filepath.Rel(working.Dir, working.Own); err == nil {
			policy.Write = append(policy.Write, filepath.Join(userdir.Canonical(working.Dir), own))
		}
	}
	for _, path := range s.read {
		policy.Read = append(policy.Read, userdir.Canonical(path))
	}
	policy.Read = slices.Concat(policy.Read, p.runtimes(programs, safeenv.Get(s.env, "PATH"), dir))
	own := s.usersOwn(call.Env)
	for _, name := range []string{"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"} {
		if path := safeenv.Get(own, name); filepath.IsAbs(path) && p.mayAlwaysRead(userdir.Canonical(path)) {
			policy.Read = append(policy.Read, userdir.Canonical(path))
		}
	}
	for _, text := range grants.Hosts {
		if host, err := hostport.Parse(text); text == trust.AnyHost {
			policy.AnyHost = true
		} else if err == nil {
			policy.Hosts = append(policy.Hosts, host)
		}
	}
	policy.Upstream = upstreamOf(own)
	if policy.Upstream.HTTPProxy+policy.Upstream.HTTPSProxy == "" {
		policy.Upstream = p.Upstream // some agents give a server few variables
	}
	return policy, nil
}

func upstreamOf(env []string) httpproxy.Config {
	get := func(name string) string {
		return cmp.Or(safeenv.Get(env, name), safeenv.Get(env, strings.ToLower(name)))
	}
	return httpproxy.Config{HTTPProxy: get("HTTP_PROXY"), HTTPSProxy: get("HTTPS_PROXY"), NoProxy: get("NO_PROXY")}
}

// mayAlwaysRead is false for a canonical path that would open the home folder or the gate's own.
func (p *Plan) mayAlwaysRead(path string) bool {
	return !userdir.Within(path, userdir.Canonical(p.Dirs.Home)) && p.Dirs.Overlapping(path) == ""
}

// managedRuntimes returns where version managers keep the programs that they install, and their own code.
// Variables that move these are not read, since an entry can set them. A runtime on PATH is found wherever it is.
func (p *Plan) managedRuntimes() (paths []string) {
	for base, parts := range map[string]string{
		filepath.Join(p.Dirs.Home, ".nvm"):       "versions",
		filepath.Join(p.Dirs.Home, ".pyenv"):     pyenvParts,
		p.Dirs.DataHome:                          "mise/installs uv/python fnm/node-versions",
		"/home/linuxbrew/.linuxbrew":             homebrewParts,
		filepath.Join(p.Dirs.Home, ".linuxbrew"): homebrewParts,
	} {
		for part := range strings.FieldsSeq(parts) {
			if path, err := filepath.EvalSymlinks(filepath.Join(base, part)); err == nil {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

const (
	homebrewParts = "Cellar lib etc/openssl@3 etc/ca-certificates"
	// A shim of pyenv, or of one of its siblings for other languages, is a script that runs these.
	pyenvParts   = "versions shims libexec bin plugins pyenv.d rbenv.d nodenv.d version"
	runtimeParts = "bin lib lib64 libexec include conf ssl pyvenv.cfg"
)

// interpreters are looked for whatever the command is, since a script may start any of them.
var interpreters = []string{"node", "python3", "python", "uv", "bun", "deno", "ruby", "java"}

// programsIn returns the words of a command that may be the names of programs.
func programsIn(argv []string) []string {
	const most = 64
	words := strings.FieldsFunc(strings.Join(argv, " "), func(r rune) bool { return strings.ContainsRune(" \t\n;&|()`\"'", r) })
	words = slices.DeleteFunc(words, func(word string) bool {
		return word[0] == '-' || strings.Contains(word, "/") && !strings.Contains(word, "/bin/")
	})
	return words[:min(len(words), most)]
}

// runtimes returns the files and folders that some programs need in order to run.
func (p *Plan) runtimes(programs []string, path, dir string) (paths []string) {
	paths = p.managedRuntimes()
	for i, name := range slices.Concat(programs, interpreters) {
		found := name
		if filepath.Base(name) == name {
			found, _ = safeenv.Workspace("").Look(name, path)
		} else if !filepath.IsAbs(name) {
			found = filepath.Join(dir, name)
		}
		real, err := exec.LookPath(userdir.Canonical(cmp.Or(found, "/")))
		// The repository can link to any file, so its links, and the paths among a command's arguments, count only
		// if they lead to an interpreter.
		isInterpreter := slices.Contains(interpreters, strings.TrimRight(filepath.Base(real), ".0123456789"))
		if err != nil || !isInterpreter && (userdir.Within(p.Root, found) || i > 0 && filepath.Base(name) != name) {
			continue
		}
		if userdir.Within(p.Root, real) {
			continue // the folders beside it are the repository's, and could be links to anywhere
		}
		paths = append(paths, real)
		// A folder such as ~/.local holds much else, so only a runtime's own folder is opened.
		if bin := filepath.Dir(real); isInterpreter && p.mayAlwaysRead(filepath.Dir(bin)) {
			for part := range strings.FieldsSeq(map[string]string{"bin": runtimeParts, "shims": pyenvParts}[filepath.Base(bin)]) {
				paths = append(paths, userdir.Canonical(filepath.Join(filepath.Dir(bin), part)))
			}
		}
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool {
		return !p.mayAlwaysRead(path) || userdir.Within("/usr", path)
	})
}

// pathInSandbox returns a PATH for a confined command. It has none of the session's shims, which it could not
// read. Mise's shims need the user's home folder, so the folders that they lead to there take their place.
func (p *Plan) pathInSandbox(ctx context.Context, path string) string {
	var folders []string
	for _, dir := range filepath.SplitList(path) {
		if userdir.Within(p.Dirs.Data(), filepath.Clean(dir)) {
			continue
		}
		if filepath.Clean(dir) != filepath.Join(p.Dirs.DataHome, "mise", "shims") {
			folders = append(folders, dir)
			continue
		}
		if shims, _ := os.ReadDir(dir); len(shims) > 0 {
			// Each shim is a link to mise. In the home folder, it loads nothing of the project's.
			mise := exec.CommandContext(ctx, userdir.Canonical(filepath.Join(dir, shims[0].Name())), "bin-paths")
			mise.Dir, mise.Env = p.Dirs.Home, companion.Environment(p.Dirs, []string{"PATH=" + p.Path, "MISE_OFFLINE=1"})
			out, _ := mise.Output()
			folders = append(folders, strings.FieldsFunc(string(out), func(r rune) bool { return r == '\n' })...)
		}
	}
	return strings.Join(folders, string(os.PathListSeparator))
}
