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

// Matches reports whether the publisher has this issuer and identity. An identity that ends in a slash
// stands for everything below it.
func (p Publisher) Matches(identity, issuer string) bool {
	if p.Identity == "" || p.Issuer != issuer {
		return false
	}
	prefix := strings.HasSuffix(identity, "/")
	if p.Repository != "" {
		if identity == p.Repository || prefix && strings.HasPrefix(p.Repository+"/", identity) {
			return true
		}
		// Anyone can call a reusable workflow, and the certificate then names the workflow, not the caller.
		if !strings.HasPrefix(p.Identity, p.Repository+"/") {
			return false
		}
	}
	return p.Identity == identity || strings.HasPrefix(p.Identity, identity+"@refs/") || prefix && strings.HasPrefix(p.Identity, identity)
}
