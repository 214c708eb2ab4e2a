package install

import (
	"os"

	"github.com/trustgate/trustgate/internal/userdir"
)

// AbsentAgents lists the agents of which this machine shows no sign. It is empty if there is no sign of any, as in CI,
// and never holds an agent that has no command to look for.
func AbsentAgents() (names []string) {
	dirs, err := userdir.Current()
	if err != nil {
		return nil
	}
	s, anyInstalled := Setup{Dirs: dirs, Getenv: os.Getenv}, false
	known, _ := s.agents()
	for _, a := range known {
		if s.has(a) {
			anyInstalled = true
		} else if len(a.manifest.Commands) > 0 {
			names = append(names, a.manifest.Name)
		}
	}
	if !anyInstalled {
		return nil
	}
	return names
}
