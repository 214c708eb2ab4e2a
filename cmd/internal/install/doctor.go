package install

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"github.com/trustgate/trustgate/internal/companion"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/settings"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/verify/allowlist"
	"github.com/trustgate/trustgate/watch/run"
)

// State is how a shim or a hook stands.
type State string

// The states. Only Active protects.
const (
	Active State = "active"
	Absent State = "absent"
	// Outdated differs from what install would write now: it was edited, or it names another trust.
	Outdated State = "outdated"
	// Inactive is in place, but PATH or the user's own settings keep it from running.
	Inactive    State = "inactive"
	Unsupported State = "unsupported"
)

// Diagnosis says what is and is not protected.
type Diagnosis struct {
	Schema  int              `json:"schema"`
	Program string           `json:"program"`
	Agents  []AgentDiagnosis `json:"agents"`
	// Seal is "available", or why `trust run --seal` cannot work here.
	Seal string `json:"seal"`
	// Confinement begins with "available", or says why servers and hooks cannot be confined here.
	Confinement string `json:"confinement"`
	// Allowlists are those that the user follows.
	Allowlists []allowlist.Subscription `json:"allowlists"`
	// Problems concern no single agent. Each names its next step.
	Problems []string `json:"problems"`
}

// AgentDiagnosis is one agent's part of a Diagnosis.
type AgentDiagnosis struct {
	Agent string `json:"agent"`
	Found bool   `json:"found"`
	// Version is that of the installed program, if it can be told. Traced is the last one whose loading was traced.
	Version string `json:"version,omitempty"`
	Traced  string `json:"traced,omitempty"`
	Shim    State  `json:"shim"`
	Hook    State  `json:"hook"`
	// Managed is nil for an agent that has no managed settings.
	Managed    *ManagedDiagnosis `json:"managed,omitempty"`
	Prevented  []string          `json:"prevented"`
	Detected   []string          `json:"detected"`
	NotCovered []string          `json:"notCovered"`
	Problems   []string          `json:"problems"`
}

// Diagnose reads the user's files and PATH. It changes nothing and starts no agent.
func Diagnose(ctx context.Context, s Setup) Diagnosis {
	d := Diagnosis{Schema: 1, Program: s.Program, Seal: s.sealState(ctx), Problems: []string{}}
	if mechanism, err := run.Sandbox(); err != nil {
		d.Confinement = err.Error()
	} else {
		d.Confinement = "available, with " + mechanism + ": files, network, unix sockets and signals"
	}
	known, err := s.agents()
	if err != nil {
		d.Problems = append(d.Problems, err.Error())
	}
	for _, a := range known {
		d.Agents = append(d.Agents, s.diagnose(a))
	}
	if problem := s.shadowed(); problem != "" {
		d.Problems = append(d.Problems, problem)
	}
	if _, err := companion.Find(ctx); err != nil {
		d.Problems = append(d.Problems, err.Error())
	}
	if d.Allowlists, err = allowlist.Subscriptions(allowlist.Options{Internal: s.Dirs}); err != nil {
		d.Problems = append(d.Problems, err.Error())
	}
	for _, list := range d.Allowlists {
		for _, trouble := range list.Troubles() {
			d.Problems = append(d.Problems, fmt.Sprintf("allowlist %q: %s", list.Name, trouble))
		}
	}
	if _, err := settings.Load(s.Dirs); err != nil {
		d.Problems = append(d.Problems, "every decision fails: "+err.Error())
	}
	if _, _, err := readRecord(s); err != nil {
		d.Problems = append(d.Problems, err.Error())
	}
	return d
}

func (s Setup) diagnose(a agent) AgentDiagnosis {
	d := AgentDiagnosis{
		Agent: a.name, Found: s.has(a), Shim: Unsupported, Hook: Unsupported,
		Prevented: []string{}, Detected: []string{}, NotCovered: []string{}, Problems: []string{},
	}
	problem := func(format string, args ...any) { d.Problems = append(d.Problems, fmt.Sprintf(format, args...)) }
	commands, shims := s.commands(a), s
	if len(commands) > 0 {
		d.Shim = s.stateOf(a, problem, func(p *Plan) error { return p.changeShims(a) })
		if d.Shim == Absent && exists(filepath.Join(s.system().ShimFolder(), commands[0])) {
			d.Shim, shims = Active, s.system()
		}
	}
	for _, command := range commands {
		found := s.onPath(command)
		isShim := len(found) > 0 && (sameFile(found[0], filepath.Join(s.ShimFolder(), command)) ||
			sameFile(found[0], filepath.Join(s.system().ShimFolder(), command)))
		if d.Shim == Active && !isShim {
			d.Shim = Inactive
			next := "open a new shell, or run: " + shims.PathCommand(filepath.Base(s.Getenv("SHELL")) == "fish")
			if shims.ShimsOnPath() && len(found) > 0 {
				problem("%s comes before the shim on PATH; %s", found[0], next)
			} else {
				problem("the shims are not on PATH; %s", next)
			}
		}
	}
	if a.changeHooks != nil {
		d.Hook = s.stateOf(a, problem, func(p *Plan) error { return a.changeHooks(p, a.place(s)) })
	}
	if reason := a.switchedOff(s); reason != "" && d.Hook == Active {
		d.Hook = Inactive
		problem("%s", reason)
	}
	if d.Managed = s.diagnoseManaged(a, problem); d.Managed != nil {
		if d.Managed.Hook == Active && d.Hook == Absent {
			d.Hook = Active
		}
		if d.Managed.Servers != "" {
			d.Prevented = append(d.Prevented, "starting a server that "+d.Managed.Servers+" rules out, however the agent was started")
		}
	}
	if d.Shim == Outdated || d.Hook == Outdated || d.Found && (d.Shim == Absent || d.Hook == Absent) {
		problem("run `trust install %s`", a.name)
	}

	if d.Shim == Active {
		d.Prevented = append(d.Prevented, fmt.Sprintf("loading unapproved config when you type `%s`", commands[0]))
		d.Detected = append(d.Detected, "a change during such a run, which pauses or ends the agent")
	} else if d.Shim != Unsupported {
		d.NotCovered = append(d.NotCovered, fmt.Sprintf("project code that runs at start, unless you use `trust run -- %s`", commands[0]))
	}
	if d.Hook == Active {
		d.Detected = append(d.Detected, "unapproved config however the agent was started, which blocks the next prompt or tool call")
	} else if d.Hook != Unsupported {
		d.NotCovered = append(d.NotCovered, "prompts and tool calls outside `trust run`")
	}
	d.NotCovered = append(d.NotCovered, a.gaps...)
	facts := a.manifest.Internal
	if facts.Hook.LooksLikeSuccess != "" && d.Hook == Active {
		d.NotCovered = append(d.NotCovered, facts.Hook.LooksLikeSuccess)
	}
	d.Traced = facts.Traced
	if len(commands) > 0 && s.realProgram(commands[0]) != "" {
		d.Version = installedVersion(s.realProgram(commands[0]), a.name)
		if gap := untraced(d.Version, a.name, d.Traced); gap != "" {
			d.NotCovered = append(d.NotCovered, gap)
		}
	}
	return d
}

// stateOf asks the installer itself: a part is active if install would leave it alone, and absent if uninstall would.
func (s Setup) stateOf(a agent, problem func(string, ...any), change func(*Plan) error) State {
	for _, try := range []struct {
		removing bool
		state    State
	}{{false, Active}, {true, Absent}} {
		p := &Plan{setup: s, removing: try.removing, owner: a.name, files: map[string]*file{}, record: emptyRecord()}
		if err := change(p); err != nil {
			if !try.removing {
				problem("%v", err)
			}
		} else if len(p.Changes()) == 0 {
			return try.state
		}
	}
	return Outdated
}

// shadowed says when typing `trust` starts another program.
func (s Setup) shadowed() string {
	found := s.onPath("trust")
	if len(found) == 0 {
		return fmt.Sprintf("`trust` is not on PATH; add %s to it", filepath.Dir(s.Program))
	}
	if sameFile(found[0], s.Program) {
		return ""
	}
	other := "another program"
	// p11-kit's tool links its library, and is far smaller than this limit.
	if data, err := statefile.Read(found[0], 2<<20); err == nil && bytes.Contains(data, []byte("p11-kit")) {
		other = "p11-kit's certificate tool"
	}
	return fmt.Sprintf("`trust` on PATH is %s, %s; put %s before it. Shims and hooks are not affected, since they use the full path",
		found[0], other, filepath.Dir(s.Program))
}

func (s Setup) sealState(ctx context.Context) string {
	if runtime.GOOS != "linux" {
		return "needs Linux"
	}
	found := s.onPath("bwrap")
	if len(found) == 0 {
		return "needs bubblewrap; install it from your system's packages"
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	args := []string{"--dev-bind", "/", "/", "--unshare-pid", "--proc", "/proc", s.Program, "version"}
	if output, err := exec.CommandContext(ctx, found[0], args...).CombinedOutput(); err != nil {
		return fmt.Sprintf("bubblewrap is refused here (%s); allow unprivileged user namespaces", safetext.Line(string(bytes.TrimSpace(output))))
	}
	return "available"
}
