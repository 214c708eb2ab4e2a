// Package proxy connects a confined program to the hosts that it was granted, and to no others.
//
// It speaks the part of HTTP that a forward proxy needs: CONNECT, and one plain request for each connection.
// It does not use net/http, which would slow every start of the gate.
//
// A granted name with no port is reached on any port, and `*.example.com` covers the subdomains. The proxy goes on
// through the user's own `http://` proxy, and obeys NO_PROXY.
package proxy
