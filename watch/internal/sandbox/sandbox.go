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
