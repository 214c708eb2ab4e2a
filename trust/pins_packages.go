package trust

import (
	"slices"
	"strings"

	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust/internal/adapter"
)

// Package is one item's launch of a package, for one agent.
type Package struct {
	Item, Agent string
	Status      Status
	// Launch keeps the literal arguments, which may hold secrets. Its Registries are set if there is a Pin.
	Launch lockfile.Launch
	// Pin is what the launch runs with or, while the item is pending, would be approved with. It may be nil.
	Pin *lockfile.Pin
	// Locked is true when trust.lock offers a pin for it.
	Locked bool
	// OwnCopy is true when the launch has no pin because it means one of the project's dependencies.
	OwnCopy bool
	// Server is true for an MCP server, and Env names the variables that the item gives the package.
	Server bool
	Env    []string
	// Offer is true when the item launches nothing itself, and stands for a pin in trust.lock or one that would move.
	Offer bool
	// Copies are the folders from which the agent imports a plugin, without a check, if they exist.
	Copies []string
}

// Packages returns the launches of all items with their pins. Unlike Check, it reads whole dependency trees.
func (r *Report) Packages() ([]Package, error) {
	if r == nil || r.judged == nil {
		return nil, nil
	}
	j := r.judged
	var packages []Package
	for i, findings := range j.findings {
		for _, f := range findings {
			for _, launch := range f.item.Launches {
				key, id := launch.Key(), j.pinID(f, launch)
				pin, err := j.pinByID(key, id)
				if err != nil {
					return nil, err
				}
				if pin != nil {
					launch = j.withRegistries(launch)
				}
				packages = append(packages, Package{
					Item: f.item.ID, Agent: j.agents[i].Name, Status: f.status, Launch: launch, Pin: pin,
					Locked: j.pins.locked[key].ID != "" && j.pins.refused[use{f.item.ID, key}] == "", OwnCopy: id == "" &&
						j.meansOwnCopy(launch),
					Server: f.item.Role == adapter.RoleServer, Env: variablesOf(f.item), Offer: f.derived,
					Copies: j.pluginFolders(j.agents[i].Name, launch),
				})
			}
		}
	}
	return packages, nil
}

// variablesOf returns the variables that an item sets, asks to have passed on, or assigns in its command line.
func variablesOf(item adapter.Item) []string {
	names := slices.Concat(item.EnvNames, item.Value.Get("env_vars").Strings())
	for _, word := range strings.FieldsFunc(strings.Join(item.Command, " "),
		func(r rune) bool { return strings.ContainsRune(" \t\n;&|(\"'", r) }) {
		if name, _, assigns := strings.Cut(word, "="); assigns && name != "" && name[0] != '-' {
			names = append(names, name)
		}
	}
	return names
}
