package pintext

import (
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

const alarmPrefix = "PUBLISHER "

// PublisherAlarms warns when a pin moves away from a verified publisher, which is how a stolen publishing
// token shows. A pin from trust.lock has the publisher that this machine verified for it.
func PublisherAlarms(dirs userdir.Dirs, from, to lockfile.Pin) []string {
	before := allowlist.VerifiedPublisher(from, allowlist.Options{Internal: dirs})
	after := allowlist.VerifiedPublisher(to, allowlist.Options{Internal: dirs})
	was := Version(from) + " was built by " + before.Name()
	switch {
	case before.Identity == "":
		return nil
	case after.Identity == "":
		return []string{alarmPrefix + "LOST: " + was + ", and " + Version(to) + " has no verified publisher"}
	case after.Name() != before.Name():
		return []string{alarmPrefix + "CHANGED: " + was + ", and " + Version(to) + " by " + after.Name()}
	case after.Issuer != before.Issuer:
		return []string{alarmPrefix + "CHANGED: " + was + " according to " + before.Issuer + ", and " + Version(to) + " according to " + after.Issuer}
	}
	return nil
}

// IsAlarm reports whether a note about a pin must stand out.
func IsAlarm(note string) bool {
	return strings.HasPrefix(note, alarmPrefix) || strings.HasPrefix(note, "OTHER BYTES ")
}
