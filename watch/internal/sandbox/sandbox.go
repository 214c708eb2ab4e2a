// Package sandbox runs a program with no more than a policy allows.
//
// On Linux, Landlock limits files and a seccomp filter limits system calls. Neither needs root or a namespace. There
// is no best effort: [Confine] fails where a policy cannot be enforced in full. Three processes take part:
//
//   - The caller answers the calls that the filter cannot judge. It makes each connection itself, and hands it in.
//   - A keeper starts the program, and ends all its descendants when the program or the caller ends.
//   - The program's own process, which restricts itself before it runs the program.
//
// The last two start as copies of the calling program, which this package takes over before main begins. A back end
// for another system supplies Confine and Support.
package sandbox

import (
	"golang.org/x/net/http/httpproxy"

	"github.com/trustgate/trustgate/internal/hostport"
)

// Policy is what a program may do, besides reading the system's folders.
type Policy struct {
	// Read and Write are files and folders, by absolute paths with no link in them. Absent ones are passed over.
	Read, Write []string
	// Hosts are reached through the proxy or, if they are addresses, directly too.
	Hosts []hostport.Pattern
	// AnyHost lifts all limits on TCP and UDP. Unix sockets stay closed.
	AnyHost bool
	// Upstream names the user's own proxies.
	Upstream httpproxy.Config
	// Refused is told of each connection that was refused, and of the host that would have to be granted. Both
	// are zero if the program tried UDP, as it does to look up a name past the proxy. Calls may overlap.
	Refused func(target, grant hostport.Pattern)

	// abi lets a test ask for only the rights of an older kernel.
	abi int
}
