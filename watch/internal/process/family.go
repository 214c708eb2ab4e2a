//go:build linux || darwin

package process

import "os"

// member is one live process.
type member struct {
	pid, parent, group int
	stopped            bool
	// busy is set while it runs or waits for a processor, where the system tells us.
	busy bool
}

// family returns our own descendants and the members of a process group, parents first. Agents put their
// shell commands in new sessions, so the group alone would miss them.
func family(group int) []member {
	children := map[int][]member{}
	all := processes()
	for _, p := range all {
		children[p.parent] = append(children[p.parent], p)
	}
	var found []member
	seen := map[int]bool{os.Getpid(): true}
	var add func([]member)
	add = func(members []member) {
		for _, p := range members {
			if !seen[p.pid] {
				seen[p.pid] = true
				found = append(found, p)
				add(children[p.pid])
			}
		}
	}
	add(children[os.Getpid()])
	for _, p := range all {
		if p.group == group {
			add([]member{p})
		}
	}
	return found
}
