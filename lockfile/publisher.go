package lockfile

import "strings"

// Name is what stays the same from one release to the next: the source repository of a CI build, or
// else the identity without the branch or tag that it ran on.
func (p Publisher) Name() string {
	if p.Repository != "" {
		return p.Repository
	}
	name, _, _ := strings.Cut(p.Identity, "@refs/")
	return name
}
