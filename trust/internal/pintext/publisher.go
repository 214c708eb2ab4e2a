package pintext

import (
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/verify/allowlist"
)

// Provenance says in a few words what is known of a pin's publisher. It is empty if nobody looked.
func Provenance(pin lockfile.Pin) string {
	switch pin.Provenance {
	case lockfile.ProvenanceNone:
		return "no provenance offered"
	case lockfile.ProvenanceRegistry:
		return "signed by the registry, no provenance offered"
	case lockfile.ProvenanceUnverified:
		return "provenance not checked"
	case lockfile.ProvenanceVerified:
		return "built by " + pin.Publisher.Name()
	}
	return ""
}

// A note that starts with one of these is an alarm.
const (
	publisherLost    = "PUBLISHER LOST: "
	publisherChanged = "PUBLISHER CHANGED: "
	provenanceLost   = "PROVENANCE LOST: "
	newScript        = "NEW INSTALL SCRIPT: "
	otherBytes       = "OTHER BYTES under the same version: "
	tooNew           = "NEW RELEASE: "
)

// Risks says what a move of a pin changes about who is trusted, and with what.
func Risks(dirs userdir.Dirs, from, to lockfile.Pin) []string {
	risks := publisherAlarms(dirs, from, to)
	if len(risks) == 0 && from.Provenance == lockfile.ProvenanceRegistry && to.Provenance == lockfile.ProvenanceNone {
		risks = append(risks, provenanceLost+Version(from)+" was signed by the registry, and "+Version(to)+" is not")
	}
	// A verified builder says more than the account that uploaded its work.
	if to.Provenance != lockfile.ProvenanceVerified && from.Uploader != "" && to.Uploader != "" && from.Uploader != to.Uploader {
		risks = append(risks, publisherChanged+Version(from)+" was uploaded by "+from.Uploader+", and "+Version(to)+" by "+to.Uploader)
	}
	had := scripted(from)
	if names := slices.DeleteFunc(scripted(to), func(name string) bool { return slices.Contains(had, name) }); len(names) > 0 {
		risks = append(risks, newScript+some(names))
	}
	known := map[string]bool{}
	for member := range contents(from) {
		known[member[0]] = true
	}
	var added []string
	for member := range contents(to) {
		if !known[member[0]] {
			known[member[0]], added = true, append(added, member[0])
		}
	}
	if slices.Sort(added); len(added) > 0 {
		risks = append(risks, "new dependencies: "+some(added))
	}
	return risks
}

// publisherAlarms warns when a pin moves away from a verified publisher, which is how a stolen publishing
// token shows. A pin from trust.lock has the publisher that this machine verified for it.
func publisherAlarms(dirs userdir.Dirs, from, to lockfile.Pin) []string {
	before := allowlist.VerifiedPublisher(from, allowlist.Options{Internal: dirs})
	after := allowlist.VerifiedPublisher(to, allowlist.Options{Internal: dirs})
	was := Version(from) + " was built by " + before.Name()
	switch {
	case before.Identity == "":
		return nil
	case after.Identity == "":
		return []string{publisherLost + was + ", and " + Version(to) + " has no verified publisher"}
	case after.Name() != before.Name():
		return []string{publisherChanged + was + ", and " + Version(to) + " by " + after.Name()}
	case after.Issuer != before.Issuer:
		return []string{publisherChanged + was + " according to " + before.Issuer + ", and " + Version(to) + " according to " + after.Issuer}
	}
	return nil
}

// IsAlarm reports whether a note about a pin must stand out.
func IsAlarm(note string) bool {
	return slices.ContainsFunc([]string{publisherLost, publisherChanged, provenanceLost, newScript, otherBytes, tooNew},
		func(prefix string) bool { return strings.HasPrefix(note, prefix) })
}
