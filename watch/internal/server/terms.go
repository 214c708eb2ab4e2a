package server

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust"
)

// projectVariables are how agents tell a hook or server where the project, and its own files, are.
var projectVariables = []string{
	"CLAUDE_PROJECT_DIR", "CLAUDE_PLUGIN_ROOT", "CLAUDE_PLUGIN_DATA", "CLAUDE_ENV_FILE", "GEMINI_PROJECT_DIR", "CURSOR_PROJECT_DIR",
}

// terms are those on which an approved command runs.
type terms struct {
	// Server is true for an MCP server, and Env lists the variables that its entry names or loads.
	Server bool
	Env    []string
	// Settings holds a digest of each variable that the project's settings give. One with another value is the
	// user's own, and stays out.
	Settings map[string]bool
	// FromProject names all that config may have set, whatever the value, and whether or not it passes.
	FromProject []string
	// Confined holds each confined item that the command may be. It is empty if none is.
	Confined []confinement
}

// confinement is one confined server or hook.
type confinement struct {
	Name   string
	Server bool
	Grants trust.Grants
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func termsOf(c trust.Command) terms {
	t := terms{Server: c.Server, Env: c.Env, Settings: map[string]bool{}, FromProject: c.FromProject}
	for name, value := range c.Settings {
		if t.Settings[digest(name+"="+value)] = true; strings.Contains(value, "$") {
			t.Env = append(slices.Clip(t.Env), name) // the agent computes its value
		}
	}
	if c.Confined != nil {
		t.Confined = []confinement{{c.Name, c.Server, *c.Confined}}
	}
	return t
}

// with joins the terms of two entries that start the same command, since it cannot be known which of them the agent
// means. The variables of both pass, and the command is confined if either is.
func (t terms) with(other terms) terms {
	union := func(a, b []string) []string { return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b)))) }
	joined := terms{Server: t.Server || other.Server, Env: union(t.Env, other.Env), Settings: map[string]bool{},
		FromProject: union(t.FromProject, other.FromProject), Confined: slices.Clone(t.Confined)}
	maps.Copy(joined.Settings, t.Settings)
	maps.Copy(joined.Settings, other.Settings)
	for _, c := range other.Confined {
		if !slices.ContainsFunc(joined.Confined, func(known confinement) bool { return known.Name == c.Name && known.Server == c.Server }) {
			joined.Confined = append(joined.Confined, c)
		}
	}
	return joined
}

// grants returns what all the confined items that the command may be were granted.
func (t terms) grants() (shared trust.Grants) {
	both := func(a, b []string) []string {
		return slices.DeleteFunc(slices.Clone(a), func(value string) bool { return !slices.Contains(b, value) })
	}
	for i, c := range t.Confined {
		if i == 0 {
			shared = c.Grants
		}
		shared = trust.Grants{
			Read: both(shared.Read, c.Grants.Read), Write: both(shared.Write, c.Grants.Write),
			Hosts: both(shared.Hosts, c.Grants.Hosts), Env: both(shared.Env, c.Grants.Env),
		}
	}
	return shared
}

// passed returns the names of the variables in env that the command gets, besides the basic ones.
func (t terms) passed(env []string) []string {
	names := slices.Concat(t.Env, projectVariables, t.grants().Env)
	for _, entry := range env {
		if name, _, _ := strings.Cut(entry, "="); t.Settings[digest(entry)] {
			names = append(names, name)
		}
	}
	return names
}

// usersOwn returns env without what config may have set. Only this steers the gate and the programs that it runs
// outside the sandbox.
func (t terms) usersOwn(env []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(t.Env, name) || slices.Contains(t.FromProject, name)
	})
}
